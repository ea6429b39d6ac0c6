//! Mock HTTP servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use url::Url;

#[derive(Debug)]
pub struct Request {
    /// The request line, and then the headers.
    pub head: Vec<String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(stream: &TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut request = Self { head, body: Vec::new() };
        request.body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut request.body).unwrap();
        request
    }

    pub fn method(&self) -> &str {
        self.head[0].split(' ').next().unwrap()
    }

    pub fn url(&self) -> Url {
        Url::parse(&format!("http://localhost{}", self.head[0].split(' ').nth(1).unwrap())).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// The bytes of a response. Lines of headers may follow the status.
pub fn response(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

#[derive(Clone, Copy)]
pub enum Answer<'a> {
    /// The status, with any headers after it, and the body.
    Is(&'a str, &'a str),
    Bytes(&'a [u8]),
    HangUp,
    Silence,
}

pub struct Mock {
    pub url: String,
    pub requests: mpsc::Receiver<Request>,
}

impl Mock {
    /// Gives these answers in turn, and then the last again.
    pub fn start(answers: &[Answer<'_>]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answers = answers.iter().map(|answer| match *answer {
            Answer::Is(status, body) => Some(response(status, body.as_bytes())),
            Answer::Bytes(bytes) => Some(bytes.to_vec()),
            Answer::HangUp => Some(Vec::new()),
            Answer::Silence => None,
        });
        let answers: Vec<Option<Vec<u8>>> = answers.collect();
        let (sender, requests) = mpsc::channel();
        std::thread::spawn(move || {
            let mut kept_open = Vec::new();
            for (place, mut stream) in listener.incoming().map_while(Result::ok).enumerate() {
                sender.send(Request::read(&stream)).unwrap();
                match &answers[place.min(answers.len() - 1)] {
                    // The client may close the connection before it has read everything.
                    Some(bytes) => stream.write_all(bytes).unwrap_or_default(),
                    None => kept_open.push(stream),
                }
            }
        });
        Self { url, requests }
    }
}
