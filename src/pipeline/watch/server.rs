//! The HTTP server of `--serve`. It answers from the latest view, and never waits for the run.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::metrics;
use super::view::View;
use crate::failure::{Failure, Notice, Notify, Outcome};
use crate::io::transport::Network;
use crate::pipeline::writer::{Latencies, lock};

/// A run that has posted nothing for this long is not healthy.
const LONGEST_STALL: Duration = Duration::from_secs(60);
/// Each has one request and so long to finish it, so that onlookers cannot use up the open files.
const MOST_CONNECTIONS: usize = 16;
const LONGEST_CONNECTION: Duration = Duration::from_secs(5);

const TEXT: &str = "text/plain; charset=utf-8";

type Posted = (Instant, Arc<View>);

#[derive(Clone)]
pub struct Board {
    latest: Arc<Mutex<Option<Posted>>>,
    latencies: Latencies,
    is_private: bool,
}

impl Board {
    pub fn serve(
        address: &str,
        latencies: &Latencies,
        network: &Network,
        notify: &Notify,
    ) -> Outcome<Self> {
        let listener = network.handle().block_on(TcpListener::bind(address));
        let listener =
            listener.map_err(|it| Failure::from(it).at(format_args!("--serve {address}")))?;
        let address = listener.local_addr()?;
        let is_private = address.ip().is_loopback();
        let board = Self { latest: Arc::default(), latencies: latencies.clone(), is_private };
        network.handle().spawn(board.clone().accept(listener));
        notify(Notice::Serving(address));
        Ok(board)
    }

    pub fn post(&self, view: View) {
        *lock(&self.latest) = Some((Instant::now(), Arc::new(view)));
    }

    async fn accept(self, listener: TcpListener) {
        let seats = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(LONGEST_CONNECTION / 50).await;
                continue;
            };
            let board = self.clone();
            let service = hyper::service::service_fn(move |request| {
                std::future::ready(Ok::<_, !>(board.respond(&request)))
            });
            let mut server = http1::Builder::new();
            let connection = server
                .timer(TokioTimer::new())
                .keep_alive(false)
                .serve_connection(TokioIo::new(socket), service);
            tokio::spawn(async move {
                _ = tokio::time::timeout(LONGEST_CONNECTION, connection).await;
                drop(seat);
            });
        }
    }

    fn respond<T>(&self, request: &Request<T>) -> Response<String> {
        let (status, kind, body) = self.answer(request).map_or_else(
            |(status, cause)| (status, TEXT, format!("{cause}\n")),
            |(kind, body)| (StatusCode::OK, kind, body),
        );
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        response
            .headers_mut()
            .extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
        response
    }

    fn answer<T>(
        &self,
        request: &Request<T>,
    ) -> Result<(&'static str, String), (StatusCode, &'static str)> {
        let latest = lock(&self.latest).clone();
        let (posted, view) = latest.ok_or((StatusCode::SERVICE_UNAVAILABLE, "starting"))?;
        match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                Err((StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are served"))
            }
            "/healthz" if posted.elapsed() > LONGEST_STALL => Err((
                StatusCode::SERVICE_UNAVAILABLE,
                "stalled for over 60 s, by the output's reader or by one batch",
            )),
            "/healthz" => Ok((TEXT, "ok\n".into())),
            "/metrics" => Ok((metrics::CONTENT_TYPE, metrics::encode(view, &self.latencies))),
            "/" | "/view.json" if self.is_private && !is_addressed_directly(request) => {
                Err((StatusCode::FORBIDDEN, "open the picture at 127.0.0.1 or localhost"))
            }
            "/" => Ok(("text/html; charset=utf-8", view.page(&self.latencies))),
            "/view.json" => Ok(("application/json", view.json(&self.latencies))),
            _ => Err((StatusCode::NOT_FOUND, "there are /, /metrics and /healthz")),
        }
    }
}

/// A web site can point its own name at this machine, and so read records through a visitor's browser.
fn is_addressed_directly<T>(request: &Request<T>) -> bool {
    request.headers().get(header::HOST).is_none_or(|host| {
        Authority::try_from(host.as_bytes()).is_ok_and(|it| {
            it.host() == "localhost" || it.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        })
    })
}
