//! Worked replies about made-up things. A small model follows a pattern better than a rule.

use std::sync::LazyLock;

use super::prompt::{choice, comparison};
use crate::model::{Message, Role};

/// For a call with nothing to choose from and no type to go by.
pub(super) const ENDINGS: &str = r#"Examples, for other things:
sharpen -> {"result": "The knife is now sharp.", "changes": [{"set": "edge", "to": "sharp"}]}
ask "Is it far?" -> {"result": "No, just over the hill.", "changes": []}
count legs -> {"result": 4, "changes": []}

"#;

const RARE_VERBS: &str = r#"(Besides an option, {"next": {"get": name}} reads an attribute. A change can also be {"delete": name} or {"define": method, "as": meaning}.)

"#;

const KILN: &str =
    "- heat(celsius: integer): Heats the kiln.\n- open_vent(): Lets the fumes out.\n";
const CLERK: &str =
    "- weigh(parcel: string): Weighs a parcel.\n- sell_stamps(count: integer): Sells stamps.\n";

/// The thing, its options, the task, what has been done, and the next step.
type Choice = [&'static str; 5];

const ACTIONS: [Choice; 7] = [
    [
        "a pottery kiln",
        KILN,
        "sweep out",
        "",
        r#""other", "result": "The kiln is now swept clean.", "changes": [{"set": "floor", "to": "clean"}]"#,
    ],
    [
        "a postal clerk",
        CLERK,
        r#"help "Five first class, please""#,
        "",
        r#""sell_stamps", "arguments": {"count": 5}"#,
    ],
    [
        "a postal clerk",
        CLERK,
        r#"help "Five first class, please""#,
        "sell_stamps(count = 5) returned 4.25\n",
        r#""done", "result": "Here are your five stamps. That is 4.25.", "changes": []"#,
    ],
    [
        "a postal clerk",
        CLERK,
        r#"help "Nice weather today""#,
        "",
        r#""other", "result": "Yes, lovely for January.", "changes": []"#,
    ],
    ["a cold pottery kiln", KILN, "fire pots", "", r#""heat", "arguments": {"celsius": 1000}"#],
    [
        "a postal clerk",
        CLERK,
        r#"help "How heavy is this box?""#,
        "",
        r#""weigh", "arguments": {"parcel": "box"}"#,
    ],
    [
        "a pottery kiln",
        KILN,
        r#"obey "Vent it, then go to 600""#,
        "open_vent() ran\n",
        r#""heat", "arguments": {"celsius": 600}"#,
    ],
];

/// For a call whose result is a list or a struct.
const PASSING_ON: Choice = [
    "a postal clerk",
    "- sort_mail(): Sorts the waiting letters.\n",
    "list deliveries",
    "sort_mail() returned [{\"to\": \"Mill Lane 4\"}, {\"to\": \"The Old Forge\"}]\n",
    r#""done", "result": [{"to": "Mill Lane 4"}, {"to": "The Old Forge"}], "changes": []"#,
];

const SCALES: &str = "- weigh(parcel: string): The grams that a parcel weighs.\n";

const QUESTIONS: [Choice; 3] = [
    ["a postal clerk", SCALES, "what is its age?", "", r#""other", "result": 46"#],
    [
        "a postal clerk",
        SCALES,
        "what is its weight of the red box?",
        "",
        r#""weigh", "arguments": {"parcel": "red box"}"#,
    ],
    [
        "a postal clerk",
        SCALES,
        "what is its weight of the red box?",
        "weigh(parcel = \"red box\") returned 820\n",
        r#""done", "result": 820"#,
    ],
];

/// Turns that come before every choice of an option. They never change, so a model reads them once.
pub(super) fn choices(is_question: bool, wants_data: bool) -> &'static [Message] {
    static FOR_QUESTIONS: LazyLock<Vec<Message>> = LazyLock::new(|| turns(&QUESTIONS));
    static FOR_ACTIONS: LazyLock<Vec<Message>> = LazyLock::new(|| {
        let mut turns = turns(ACTIONS.iter().chain([&PASSING_ON]));
        turns[0].content.insert_str(0, RARE_VERBS);
        turns
    });
    match (is_question, wants_data) {
        (true, _) => &FOR_QUESTIONS,
        (_, true) => &FOR_ACTIONS,
        (_, false) => &FOR_ACTIONS[..2 * ACTIONS.len()],
    }
}

fn turns<'a>(choices: impl IntoIterator<Item = &'a Choice>) -> Vec<Message> {
    let each = |[thing, options, task, done, next]: &Choice| {
        let asked = choice(task, "", options, if done.is_empty() { "other" } else { "done" }, done);
        turn(thing, &asked, format!(r#"{{"next": {{"option": {next}}}}}"#))
    };
    choices.into_iter().flat_map(each).collect()
}

/// A call with other things as arguments.
struct Comparison {
    thing: &'static str,
    task: &'static str,
    /// Each with a fact.
    others: &'static [[&'static str; 2]],
    chosen: usize,
    /// The keys of a result that is a struct, and the value of the second.
    keys: [&'static str; 2],
    grounds: &'static str,
}

const COMPARISONS: [Comparison; 3] = [
    Comparison {
        thing: "a tailor",
        task: "judge warmest",
        others: &[
            ["the brown cloth", r#"material = "thick wool""#],
            ["the black cloth", r#"material = "thin silk""#],
        ],
        chosen: 0,
        keys: ["cloth", "grounds"],
        grounds: "Thick wool holds the heat.",
    },
    Comparison {
        thing: "a cook who must peel apples",
        task: "takes",
        others: &[
            ["a wide copper pan", "Type: Utensil"],
            ["a long wooden spoon", "Type: Utensil"],
            ["a small sharp knife", "Type: Utensil"],
        ],
        chosen: 2,
        keys: ["taken", "because"],
        grounds: "Peeling needs a blade.",
    },
    Comparison {
        thing: "a gardener with a shady plot",
        task: "plants",
        others: &[
            ["the tall shrub", r#"needs = "full sun""#],
            ["the low shrub", r#"needs = "shade""#],
            ["the cactus", r#"needs = "heat""#],
        ],
        chosen: 1,
        keys: ["name", "remark"],
        grounds: "It grows well in shade.",
    },
];

/// Turns that come before a call with several things as arguments, where a small model would
/// otherwise name the first, or itself.
pub(super) fn comparisons(wants_struct: bool) -> &'static [Message] {
    static TURNS: LazyLock<[Vec<Message>; 2]> = LazyLock::new(|| {
        [false, true].map(|as_struct| {
            COMPARISONS.iter().flat_map(|comparison| comparison.turn(as_struct)).collect()
        })
    });
    &TURNS[usize::from(wants_struct)]
}

impl Comparison {
    fn turn(&self, as_struct: bool) -> [Message; 2] {
        let Self { thing, task, others, chosen, keys: [first, second], grounds } = self;
        let about: String =
            others.iter().map(|[label, fact]| format!("About \"{label}\":\n  {fact}\n")).collect();
        let labels: Vec<_> = others.iter().map(|[label, _]| format!("\"{label}\"")).collect();
        let label = &labels[*chosen];
        let (outline, result) = match as_struct {
            true => (
                format!(
                    r#": {{"result": {{"{first}": string, "{second}": string}}, "changes": []}}"#
                ),
                format!(r#"{{"{first}": {label}, "{second}": "{grounds}"}}"#),
            ),
            false => (".".to_owned(), label.clone()),
        };
        let question = comparison(labels.iter().cloned(), thing, task);
        let asked = format!("{about}{question}Answer in JSON{outline}");
        turn(thing, &asked, format!(r#"{{"result": {result}, "changes": []}}"#))
    }
}

/// Turns that come before an answer in plain text, which a small model would otherwise fill with
/// the task's own words.
pub(super) fn speech() -> &'static [Message] {
    static TURNS: LazyLock<Vec<Message>> = LazyLock::new(|| {
        let said = [
            (
                "a postal clerk",
                r#"talk "Morning! I am new in town.""#,
                "Good morning, and welcome! What can I do for you?",
            ),
            (
                "a potter",
                "describe day",
                "I threw six bowls before lunch, and the kiln took the rest of it.",
            ),
            (
                "a potter",
                r#"answer "How long does a firing take?""#,
                "About ten hours, and a night to cool.",
            ),
        ];
        said.iter()
            .flat_map(|(thing, task, words)| {
                turn(thing, &format!("Task: {task}\n{IN_PLAIN_TEXT}"), (*words).to_owned())
            })
            .collect()
    });
    &TURNS
}

pub(super) const IN_PLAIN_TEXT: &str = "Answer in plain text.";

fn turn(thing: &str, asked: &str, reply: String) -> [Message; 2] {
    let content = format!("Context: \"{thing}\"\n\n{asked}");
    [Message { role: Role::User, content }, Message { role: Role::Assistant, content: reply }]
}
