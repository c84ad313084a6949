//! A server on loopback that does whatever a test says, down to the bytes.

#![allow(dead_code, reason = "several test binaries share it")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use thinair::{Value, json};

pub struct Server {
    port: u16,
    log: Arc<Mutex<Vec<Received>>>,
    connections: Arc<AtomicUsize>,
}

#[derive(Clone, Debug)]
pub struct Received {
    /// How many requests came before it, not counting those for the list of models.
    pub number: usize,
    pub method: String,
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub body: Value,
}

type Writer = dyn FnOnce(&mut TcpStream) -> io::Result<()>;

pub enum Response {
    Whole {
        status: u16,
        headers: String,
        body: Vec<u8>,
    },
    /// Takes over the connection, which is closed afterwards.
    Raw(Box<Writer>),
}

impl Server {
    /// A server that lists one model, `only`, and passes every other request to `respond`.
    pub fn start(respond: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        Self::listing(&["only"], respond)
    }

    pub fn listing(
        models: &[&str],
        respond: impl Fn(&Received) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listing =
            json!({"data": models.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()});
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            log: Arc::default(),
            connections: Arc::default(),
        };
        let (log, connections) = (Arc::clone(&server.log), Arc::clone(&server.connections));
        let handle = Arc::new(move |mut request: Received| {
            if request.path.ends_with("/v1/models") {
                return status(200, &listing);
            }
            let mut log = log.lock().unwrap();
            request.number = log.len();
            log.push(request.clone());
            drop(log);
            respond(&request)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::Relaxed);
                let handle = Arc::clone(&handle);
                thread::spawn(move || serve(stream, &*handle));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Received> {
        self.log.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

fn serve(mut stream: TcpStream, handle: &dyn Fn(Received) -> Response) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let head =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<_> = head.collect();
        let Some([method, path, _]) = head
            .first()
            .and_then(|line| <[_; 3]>::try_from(line.split(' ').collect::<Vec<_>>()).ok())
        else {
            return Ok(());
        };
        let headers = head[1..].join("\n").to_lowercase();
        let length =
            headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        match handle(Received {
            number: 0,
            method: method.into(),
            path: path.into(),
            headers,
            body,
        }) {
            Response::Raw(write) => return write(&mut stream),
            Response::Whole { status, headers, body } => {
                let head = format!(
                    "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n",
                    body.len()
                );
                stream.write_all(
                    &[head.as_bytes(), if method == "HEAD" { &[] } else { &body }].concat(),
                )?;
            }
        }
    }
}

impl Received {
    /// The last message of a chat request.
    pub fn prompt(&self) -> &str {
        self.body["messages"]
            .as_array()
            .and_then(|messages| messages.last()?["content"].as_str())
            .unwrap_or_default()
    }
}

impl Response {
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            *headers += &format!("{name}: {value}\r\n");
        }
        self
    }
}

pub fn status(status: u16, body: impl std::fmt::Display) -> Response {
    Response::Whole { status, headers: String::new(), body: body.to_string().into() }
}

pub fn error(code: u16, message: &str) -> Response {
    status(code, json!({"error": {"message": message}}))
}

/// A chat completion with a token for each character, each of them 99.9% sure.
pub fn completion_body(content: &str) -> Value {
    let token = |c: char| json!({"token": c, "logprob": 0.999_f64.ln(), "top_logprobs": [{"token": c, "logprob": 0.999_f64.ln()}]});
    json!({
        "choices": [{
            "message": {"content": content},
            "finish_reason": "stop",
            "logprobs": {"content": content.chars().map(token).collect::<Vec<_>>()},
        }],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5},
    })
}

pub fn completion(content: &str) -> Response {
    status(200, completion_body(content))
}
