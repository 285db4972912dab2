//! Puts one kind of load on one system, from one thread, and checks what it wrote.
//!
//! It prints `started` once its clients are connected and warm, and one line of JSON once the load
//! has ended. The check follows, and decides the exit status. SIGINT ends a timed load early.

mod connection;
mod data;
mod options;
mod sessions;
mod tally;
mod work;

use std::io;

use clap::Parser;

use crate::options::{Api, Options};
use crate::sessions::{Dictionary, Etcd, PostgreSql, RustClient, Table};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let options = Options::parse();
    match options.api {
        Api::Table => work::run::<Table>(&options).await,
        Api::Dictionary => work::run::<Dictionary>(&options).await,
        Api::RustClient => work::run::<RustClient>(&options).await,
        Api::Etcd => work::run::<Etcd>(&options).await,
        Api::Postgresql => work::run::<PostgreSql>(&options).await,
    }
}
