//! The socket and its connections.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::pairing_code::invitation;
use super::seats::Seat;
use super::{GatewayState, router, tunnel};
use crate::base::cancel::Cancel;
use crate::channels::Condition;

/// It bounds a request's head.
const BUFFER: usize = 16 * 1024;
const LINGER: Duration = Duration::from_secs(2);

pub async fn serve(state: Arc<GatewayState>) {
    let ending = Cancel::default();
    tokio::select! {
        () = closing(&state) => {}
        () = listen(&state, &ending) => {}
    }
    ending.cancel();
    state.health.set(Condition::Ended);
}

async fn closing(state: &GatewayState) {
    let _ = state
        .services
        .closing
        .clone()
        .wait_for(|closing| *closing)
        .await;
}

/// A daemon that cannot listen still has a pump to look after; and at boot, the address may come after us.
async fn bind(state: &GatewayState) -> (TcpListener, SocketAddr) {
    let (settings, mut wait) = (&state.settings, Duration::from_millis(100));
    loop {
        match TcpListener::bind(settings.address)
            .await
            .and_then(|socket| Ok((socket.local_addr()?, socket)))
        {
            Ok((address, socket)) => return (socket, address),
            Err(error) => state.health.report(settings.explain(&error)),
        }
        sleep(wait).await;
        wait = Duration::from_secs(30).min(wait * 2);
    }
}

async fn listen(state: &Arc<GatewayState>, ending: &Cancel) {
    let (settings, (socket, mut address)) = (&state.settings, bind(state).await);
    let everywhere = if address.ip().is_unspecified() {
        ", and on this machine's other addresses"
    } else {
        ""
    };
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    log::info!("the gateway is listening on http://{address}{everywhere}");
    if let Some(code) = state.keys.first_invitation() {
        log::info!("{}", invitation(&code));
    }
    state.tell("url", format!("http://{address}").into());
    state.health.set(Condition::Up);
    tunnel::start(state, address, ending);
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                tokio::spawn(attend(
                    state.clone(),
                    stream,
                    state.seats.take(peer.ip(), settings.timeout),
                ));
                // So that each is read before the next can displace it.
                tokio::task::yield_now().await;
            }
            // Out of descriptors, until some connection ends.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn attend(state: Arc<GatewayState>, mut stream: TcpStream, seat: Arc<Seat>) {
    let _ = stream.set_nodelay(true);
    // A task of its own, since a stop counts even if its sender has hung up.
    let service =
        service_fn(|request| tokio::spawn(router::answer(state.clone(), seat.clone(), request)));
    let converse = async {
        let _ = http1::Builder::new()
            .max_buf_size(BUFFER)
            .serve_connection(TokioIo::new(&mut stream), service)
            .await;
        seat.rest(LINGER);
        // Closing with a refused body unread would reset the connection, and the client would not learn why.
        let (_, mut unread) = (stream.shutdown().await, vec![0; BUFFER]);
        let _ = timeout(LINGER, async {
            while stream.read(&mut unread).await.is_ok_and(|bytes| bytes > 0) {}
        })
        .await;
    };
    tokio::select! {
        biased;
        () = seat.lost() => {}
        () = closing(&state) => {}
        () = converse => {}
    }
    state.seats.leave(&seat);
}
