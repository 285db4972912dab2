//! The clients of every replica, and the record that they keep together.

mod bank;
mod contents;
mod errands;
mod http;
mod queues;
mod registers;
mod rows;
mod transaction;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use trestle_api::transactions::TransactionId;

pub use self::bank::{ACCOUNTS, OPENING_BALANCE, straddle};
pub use self::contents::Contents;
pub use self::errands::{BALLAST_BYTES, prepare};
use self::http::{Client, Miss, Pool};
pub use self::transaction::ask_again;
use crate::history::{Api, Call, Event, Id, Outcome, Time};
use crate::lab::{Host, Partition};
use crate::report::Tally;
use crate::waiting::pause;

/// What all clients share.
pub struct Office {
    pool: Pool,
    opened: Instant,
    last_id: Cell<Id>,
    /// Those that a load balancer would list, whether or not they are well.
    hosts: RefCell<Vec<Host>>,
    history: RefCell<Vec<Event>>,
    /// How each transaction that wrote was said to have ended.
    endings: RefCell<Vec<(TransactionId, Outcome)>>,
    /// Answers that no fault excuses.
    surprises: RefCell<Vec<String>>,
    hang_ups: Cell<u64>,
}

impl Office {
    pub fn new() -> Self {
        Self {
            pool: http::pool(),
            opened: Instant::now(),
            last_id: Cell::default(),
            hosts: RefCell::default(),
            history: RefCell::default(),
            endings: RefCell::default(),
            surprises: RefCell::default(),
            hang_ups: Cell::default(),
        }
    }

    pub fn now(&self) -> Time {
        Time::try_from(self.opened.elapsed().as_micros()).unwrap_or(Time::MAX)
    }

    pub fn client(&self, host: Host) -> Client<'_> {
        Client::new(self, host)
    }

    fn any_client(&self) -> Client<'_> {
        self.client(pick(&self.hosts.borrow()))
    }

    pub fn serve_at(&self, host: Host, is_listed: bool) {
        let mut hosts = self.hosts.borrow_mut();
        hosts.retain(|other| *other != host);
        hosts.extend(is_listed.then_some(host));
    }

    fn new_id(&self) -> Id {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    fn surprise(&self, what: String) {
        self.surprises.borrow_mut().push(what);
    }

    /// Gives the history, and the surprises.
    pub fn close(self, tally: &mut Tally) -> (Vec<Event>, Vec<String>) {
        tally.effects.add("Clients that hung up on a write", self.hang_ups.get());
        (self.history.into_inner(), self.surprises.into_inner())
    }
}

impl Client<'_> {
    /// Of a call that has just ended.
    fn record(self, name: impl Into<String>, start: Time, call: Call, outcome: Outcome) {
        let (name, host, end) = (name.into(), self.host.0, self.office.now());
        self.office.history.borrow_mut().push(Event { name, host, start, end, call, outcome });
    }
}

/// Keeps clients at work on every replica. After `stop` each ends what it has begun.
///
/// Readers are clients of their own, since writers spend a fault waiting.
pub async fn work(office: &Office, stop: &CancellationToken) {
    let at_host = async |host| {
        let shift = Shift { client: office.client(host), stop };
        tokio::join!(
            shift.repeat(0..80, async |client| registers::write(client, Api::Table).await),
            shift.repeat(0..80, async |client| registers::write(client, Api::Dictionary).await),
            shift.repeat(0..60, registers::read),
            shift.repeat(0..200, registers::read_under_lock),
            shift.repeat(0..150, bank::transfer),
            shift.repeat(200..800, bank::audit),
            shift.repeat(0..120, queues::produce),
            shift.repeat(50..300, queues::consume),
        );
    };
    join_all((0..Partition::MOST_REPLICAS).map(Host).map(at_host)).await;
}

struct Shift<'a> {
    client: Client<'a>,
    stop: &'a CancellationToken,
}

impl<'a> Shift<'a> {
    async fn repeat(&self, pause_millis: Range<u64>, job: impl AsyncFn(Client<'a>)) {
        let Self { client, stop } = *self;
        while stop.run_until_cancelled(pause(pause_millis.clone())).await.is_some() {
            if client.office.hosts.borrow().contains(&client.host) {
                job(client.with_any_patience()).await;
            }
        }
    }
}

fn pick<T: Copy>(choices: &[T]) -> T {
    choices[rand::random_range(..choices.len())]
}

/// Of a write that is sent once.
fn outcome(result: Result<Option<u64>, Miss>) -> Outcome {
    match result {
        Ok(stamp) => Outcome::Done(stamp),
        Err(Miss::Rejected) => Outcome::Rejected,
        Err(Miss::Refused | Miss::Aborted) => Outcome::Refused,
        Err(Miss::InDoubt | Miss::Committed) => Outcome::InDoubt,
    }
}
