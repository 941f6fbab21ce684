//! A mock of a cloud's API or token service, on loopback.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use testbed::Tls;

use super::fixtures::GKE_CLUSTER;

#[derive(Clone)]
pub enum Response {
    Json(u16, Value),
    /// A status code, one header line and a body.
    Raw(u16, String, String),
    /// Keeps the connection open and never responds.
    Hang,
}

pub fn google_error(code: u16, status: &str) -> Response {
    let error = json!({"code": code, "message": "message from the server", "status": status});
    Response::Json(code, json!({"error": error}))
}

trait Connection: Read + Write + Send {}

impl<T: Read + Write + Send> Connection for T {}

#[derive(Default)]
struct State {
    /// One is used for each request, and the last one is repeated.
    responses: VecDeque<Response>,
    requests: Vec<String>,
    /// Kept here so that they are not closed.
    hanging_connections: Vec<Box<dyn Connection>>,
}

pub struct MockApi {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl MockApi {
    pub fn start(responses: impl IntoIterator<Item = Response>) -> Self {
        Self::listen("http", responses, |socket| Box::new(socket))
    }

    pub fn start_with_tls(tls: Tls, responses: impl IntoIterator<Item = Response>) -> Self {
        Self::listen("https", responses, move |socket| {
            Box::new(tls.accept(socket))
        })
    }

    fn listen(
        scheme: &str,
        responses: impl IntoIterator<Item = Response>,
        accept: impl Fn(TcpStream) -> Box<dyn Connection> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let server = Self {
            url,
            state: Arc::default(),
        };
        server.set_responses(responses);
        let state = server.state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                serve(accept(socket), &state);
            }
        });
        server
    }

    pub fn set_responses(&self, responses: impl IntoIterator<Item = Response>) {
        self.state.lock().unwrap().responses = responses.into_iter().collect();
    }

    /// The request line and headers of each request, then an empty line and its body.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }

    /// The path and query of each request.
    pub fn paths(&self) -> Vec<String> {
        let path = |request: &String| request.split(' ').nth(1).unwrap().to_owned();
        self.requests().iter().map(path).collect()
    }

    /// The flags that make poolkeeper read GKE's definitions from this server.
    pub fn gke_flags(&self) -> String {
        format!(
            "--gke {GKE_CLUSTER} --gke-endpoint {} --gke-anonymous",
            self.url
        )
    }
}

fn serve(mut connection: Box<dyn Connection>, state: &Mutex<State>) {
    let request = read_request(&mut connection);
    let mut state = state.lock().unwrap();
    state.requests.push(request);
    let response = state.responses[0].clone();
    if state.responses.len() > 1 {
        state.responses.pop_front();
    }
    let (code, header, body) = match response {
        Response::Hang => return state.hanging_connections.push(connection),
        Response::Json(code, body) => {
            let header = "Content-Type: application/json".to_owned();
            (code, header, body.to_string())
        }
        Response::Raw(code, header, body) => (code, header, body),
    };
    let length = body.len();
    let message = format!(
        "HTTP/1.1 {code} Mock\r\n{header}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    );
    // Errors are ignored, because the client may have timed out and disconnected.
    let _ = connection.write_all(message.as_bytes());
    let _ = connection.flush();
}

fn read_request(connection: impl Read) -> String {
    let mut reader = BufReader::new(connection);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let body_length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .unwrap_or(0);
    let mut body = vec![0; body_length];
    // Errors are ignored, because the client may have timed out and disconnected.
    let _ = reader.read_exact(&mut body);
    format!("{}\n\n{}", head.join("\n"), String::from_utf8_lossy(&body))
}
