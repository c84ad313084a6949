#!/usr/bin/env python3
"""Run a peer library over the first rows of a data file and print result rows for score.py.

usage: peer.py original|instructor DATA.jsonl ROWS
needs: pip install thinair==0.1.1 instructor; THINAIR_BASE_URL and THINAIR_MODEL

`original` is the Python thinair; `instructor` runs in its JSON-schema mode at temperature 0.
To bound a run, a row gets at most 8 requests of 256 tokens each.
"""

import json
import os
import sys
import time
from collections import Counter
from typing import Any, Callable, Literal, Optional, Union

import instructor
from openai import OpenAI
from pydantic import Field, create_model
from thinair import Thing

MAX_REQUESTS, MAX_TOKENS = 8, 256
SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}
RECEIPT = "a Malaysian receipt; its dates are day first; give the date as YYYY-MM-DD"
RECEIPT_FIELDS = {"company": str, "date": str, "address": str, "total": float}
VENUE_FIELDS = {
    "name": str,
    "eat_type": Optional[Literal["coffee shop", "pub", "restaurant"]],
    "food": Optional[Literal["Chinese", "English", "Fast food", "French", "Indian", "Italian", "Japanese"]],
    "area": Optional[Literal["city centre", "riverside"]],
    "family_friendly": Optional[bool],
    "near": Optional[str],
}

client = OpenAI(base_url=os.environ["THINAIR_BASE_URL"], api_key=os.environ.get("THINAIR_API_KEY", "none"))
spent: Counter[str] = Counter()


def create(**request: Any) -> Any:
    if spent["requests"] >= MAX_REQUESTS:
        raise RuntimeError(f"no answer in {MAX_REQUESTS} requests")
    request |= {"model": os.environ["THINAIR_MODEL"], "max_tokens": MAX_TOKENS}
    reply = client.chat.completions.create(**request)
    spent.update(requests=1, prompt_tokens=reply.usage.prompt_tokens, completion_tokens=reply.usage.completion_tokens)
    return reply


class Provider:
    def complete(self, messages: list[dict], temperature: float = 0.7) -> str:
        return create(messages=messages, temperature=temperature).choices[0].message.content


def unquoted(value: object) -> object:
    """The original's reads are untyped, so "370" and "true" are given the benefit of the doubt."""
    if not isinstance(value, str):
        return value
    word = value.lower().lstrip("+")
    return int(word) if word.isdecimal() else {"true": True, "yes": True, "false": False, "no": False}.get(word, value)


def original(row: dict) -> dict:
    def read(thing: Thing, name: str) -> dict:
        answer = getattr(thing, name)._resolve()
        return {"value": unquoted(answer._thing_value), "confidence": answer.confidence}

    model = Provider()
    if "methods" in row:
        calls = []

        def written(method: dict) -> Callable:
            names = list(method["parameters"]["properties"])

            def body(_self: object, *args: object) -> object:
                calls.append({"method": method["name"], "args": dict(zip(names, args))})
                return "done"

            body.__doc__ = f"{method['doc']} Parameters: {json.dumps(method['parameters']['properties'])}"
            return body

        assistant = type("Assistant", (Thing,), {m["name"]: written(m) for m in row["methods"]} | {"__doc__": "An assistant."})
        return {"confidence": assistant(model=model).handle(row["request"]).confidence, "value": calls}
    if "thing" in row:
        return read(Thing(row["thing"], model=model), row["attribute"])
    if "labels" in row:
        return read(Thing("a customer message", row["text"], possible_intents=row["labels"], model=model), "intent")
    if "attribute" in row:
        return read(Thing("a text", row["text"], model=model), row["attribute"])
    if row["expect"].keys() == RECEIPT_FIELDS.keys():
        answer = Thing(RECEIPT, row["text"], model=model).extract(returns=RECEIPT_FIELDS)
        return {"value": answer._thing_value, "confidence": answer.confidence}
    sys.exit("the original's schemas cannot express enums or optional fields")


def python_type(schema: dict) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    return list[python_type(schema["items"])] if schema["type"] == "array" else SCALARS[schema["type"]]


def call_type(method: dict) -> type:
    required = method["parameters"].get("required", [])
    args = {}
    for name, schema in method["parameters"]["properties"].items():
        kind, default = (python_type(schema), ...) if name in required else (Optional[python_type(schema)], None)
        args[name] = (kind, Field(default, description=schema.get("description")))
    arguments = create_model(method["name"] + "_args", **args)
    return create_model(method["name"], __doc__=method["doc"], method=(Literal[method["name"]], ...), args=(arguments, ...))


def with_instructor(row: dict) -> dict:
    def ask(prompt: str, **fields: Any) -> dict:
        shape = create_model("Answer", **{name: (kind, ...) for name, kind in fields.items()})
        typed = instructor.patch(create=create, mode=instructor.Mode.JSON_SCHEMA)
        messages = [{"role": "user", "content": prompt}]
        return typed(response_model=shape, messages=messages, temperature=0, max_retries=2).model_dump()

    def one(prompt: str, name: str, kind: Any) -> dict:
        return {"value": ask(prompt, **{name: kind})[name]}

    if "methods" in row:
        listing = json.dumps(row["methods"])
        call = ask(f"Functions: {listing}\nRequest: {row['request']}\nCall the right function.", call=Union[tuple(map(call_type, row["methods"]))])
        return {"value": [call["call"]]}
    if "thing" in row:
        return one(f"What is the {row['attribute'].replace('_', ' ')} of {row['thing']}?", row["attribute"], SCALARS[row["type"]])
    if "labels" in row:
        return one(f"Customer message: {row['text']}\nIts intent is one of: {', '.join(row['labels'])}.", "intent", Literal[tuple(row["labels"])])
    if "attribute" in row:
        return one(f"{row['text']}\n{row['question']}", "answer", bool)
    if row["expect"].keys() == RECEIPT_FIELDS.keys():
        return {"value": ask(f"Extract {', '.join(RECEIPT_FIELDS)} from {RECEIPT}:\n{row['text']}", **RECEIPT_FIELDS)}
    return {"value": ask(f"Extract {', '.join(VENUE_FIELDS)} from this description, null where it does not say:\n{row['text']}", **VENUE_FIELDS)}


def main(peer: str, data: str, rows: str) -> None:
    answer = {"original": original, "instructor": with_instructor}[peer]
    with open(data) as lines:
        for row in list(map(json.loads, lines))[: int(rows)]:
            spent.clear()
            start = time.perf_counter()
            try:
                result = answer(row)
            except Exception as error:
                result = {"error": repr(error)[:200]}
            costs = {name: spent[name] for name in ("requests", "prompt_tokens", "completion_tokens")}
            print(json.dumps({"id": row["id"], **result, "seconds": time.perf_counter() - start, **costs}), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
