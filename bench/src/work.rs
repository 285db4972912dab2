//! The kinds of load, written once for every system.

use std::cell::{Cell, RefCell};
use std::io;
use std::iter::repeat_n;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use rand::seq::index;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Interval, MissedTickBehavior, interval_at, sleep, timeout};

use crate::data::{Key, PAGE, Prefix, Values};
use crate::options::{Options, Work};
use crate::sessions::Session;
use crate::tally::Tally;

const RETRY_PAUSE: Duration = Duration::from_millis(5);
const GIVE_UP_AFTER: Duration = Duration::from_mins(2);

pub async fn run<'o, S: Session<'o>>(options: &'o Options) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut sessions = connect::<S>(options).await?;
    let load = Load::new(options);
    if let Some(warm_up) = options.warm_up {
        load.run_until(sleep(warm_up), &mut sessions).await?;
    }
    println!("started");
    load.run_until(timeout(options.seconds, interrupt.recv()), &mut sessions).await?;
    println!("{}", load.tally.borrow_mut().report());
    // A crowded server may have closed any of them.
    drop(sessions);
    load.check(&mut S::connect(options).await?).await
}

async fn connect<'o, S: Session<'o>>(options: &'o Options) -> io::Result<Vec<S>> {
    let is_one_call = matches!(options.work, Work::Create | Work::Count);
    let clients = if is_one_call { 1 } else { options.clients };
    let mut sessions: Vec<S> = Vec::new();
    for number in 0..clients {
        let sharer = options.http2.and_then(|connections| number.checked_sub(connections));
        sessions.push(match sharer.and_then(|sharer| sessions[sharer as usize].share()) {
            Some(session) => session,
            None => S::connect(options).await?,
        });
    }
    Ok(sessions)
}

struct Load<'o> {
    options: &'o Options,
    values: Values,
    value: String,
    any_value: Prefix,
    is_over: Cell<bool>,
    tally: RefCell<Tally>,
}

impl<'o> Load<'o> {
    fn new(options: &'o Options) -> Self {
        let values = Values::new(options.tag, options.value_bytes);
        Self {
            options,
            value: values.with_counter(0),
            values,
            any_value: Prefix::of_any_value(),
            is_over: Cell::new(false),
            tally: RefCell::new(Tally::new(options.keys)),
        }
    }

    /// Calls that are under way at the end are finished, and counted.
    async fn run_until(
        &self,
        end: impl Future,
        sessions: &mut [impl Session<'o>],
    ) -> io::Result<()> {
        self.is_over.set(false);
        self.tally.borrow_mut().start_again();
        let clients = (0..).zip(sessions).map(|(number, session)| self.client(number, session));
        let mut clients = pin!(clients.collect::<FuturesUnordered<_>>().try_collect());
        tokio::select! {
            outcome = &mut clients => return outcome,
            _ = end => self.is_over.set(true),
        }
        clients.await
    }

    async fn client(&self, number: u32, session: &mut impl Session<'o>) -> io::Result<()> {
        let mut pace = self.pace(number);
        for key in self.keys(number) {
            if let Some(pace) = &mut pace {
                pace.tick().await;
            }
            let sent = Instant::now();
            let rows = match self.options.retry_after.map(Duration::from_millis) {
                Some(patience) => Box::pin(self.insist(session, key, patience)).await?,
                None => self.call(session, key).await?,
            };
            self.tally.borrow_mut().answered(sent, rows);
        }
        Ok(())
    }

    /// The clients take turns.
    fn pace(&self, number: u32) -> Option<Interval> {
        let spacing = Duration::from_secs(1) / self.options.rate?;
        let first = Instant::now() + spacing * number;
        let mut pace = interval_at(first.into(), spacing * self.options.clients);
        pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Some(pace)
    }

    /// The first key of each of one client's calls.
    fn keys(&self, number: u32) -> Box<dyn Iterator<Item = Key> + '_> {
        let &Options { work, clients, keys, first_key, batch, passes, .. } = self.options;
        let (starts, step) = match work {
            Work::Create | Work::Count => return Box::new([Key(0)].into_iter()),
            Work::Fill => {
                let share = (first_key + number * batch..keys).step_by((clients * batch) as usize);
                return Box::new(repeat_n(share, passes).flatten().map(Key));
            }
            Work::Scan => (keys.saturating_sub(PAGE) / 100 + 1, 100),
            _ => (keys.div_ceil(batch), batch),
        };
        let next = move || (!self.is_over.get()).then(|| Key(rand::random_range(..starts) * step));
        Box::new(std::iter::from_fn(next))
    }

    /// Repeats a call, on a new connection each time, until it is answered.
    async fn insist<S: Session<'o>>(
        &self,
        session: &mut S,
        key: Key,
        patience: Duration,
    ) -> io::Result<usize> {
        let give_up = Instant::now() + GIVE_UP_AFTER;
        loop {
            match timeout(patience, self.call(session, key)).await.unwrap_or_else(|e| Err(e.into()))
            {
                Err(_) if Instant::now() < give_up => self.tally.borrow_mut().failed(),
                outcome => return outcome,
            }
            sleep(RETRY_PAUSE).await;
            *session = S::connect(self.options).await?;
        }
    }

    /// How many rows it wrote or read.
    async fn call(&self, session: &mut impl Session<'o>, key: Key) -> io::Result<usize> {
        let &Options { work, keys, since, until, .. } = self.options;
        match work {
            Work::Create => session.create().await.map(|()| 0),
            Work::Count => session.count().await,
            Work::Mixed if rand::random() => self.read(session, key).await,
            Work::Churn if rand::random_ratio(1, 4) => session.delete(key).await.map(|()| 1),
            Work::Fill | Work::Upsert | Work::Mixed | Work::Churn => self.write(session, key).await,
            Work::Read => self.read(session, key).await,
            Work::ReadPast => {
                let time = rand::random_range(since..=until);
                expect(1, session.read_past(key, time, &self.any_value).await?)
            }
            Work::Scan => {
                expect(PAGE.min(keys) as usize, session.page(key, &self.any_value).await?)
            }
            Work::Filter => session.search(&self.values.prefix(0)).await,
            Work::Increment => {
                session.update(key, |old| self.values.incremented(old)).await?;
                self.tally.borrow_mut().incremented(key);
                Ok(1)
            }
            Work::Queue => {
                session.enqueue(&self.value).await?;
                // Other clients can hold every item for a moment.
                let give_up = Instant::now() + GIVE_UP_AFTER;
                loop {
                    let items = session.dequeue(&self.any_value).await?;
                    if items > 0 || Instant::now() > give_up {
                        return expect(1, items);
                    }
                }
            }
        }
    }

    async fn write(&self, session: &mut impl Session<'o>, first: Key) -> io::Result<usize> {
        let keys = first.0..self.options.keys.min(first.0 + self.options.batch);
        if self.options.batch == 1 {
            session.write(first, &self.value).await?;
        } else {
            session.write_many(keys.clone().map(Key), &self.value).await?;
        }
        self.tally.borrow_mut().wrote(keys.clone());
        Ok(keys.len())
    }

    async fn read(&self, session: &mut impl Session<'o>, key: Key) -> io::Result<usize> {
        let &Options { keys, batch, .. } = self.options;
        let found = if batch == 1 {
            session.read(key, &self.any_value).await?
        } else {
            // Distinct, since PostgreSQL answers a repeated key once.
            let keys = index::sample(&mut rand::rng(), keys as usize, batch.min(keys) as usize);
            session
                .read_many(keys.into_iter().flat_map(u32::try_from).map(Key), &self.any_value)
                .await?
        };
        expect(batch as usize, found)
    }

    /// Reads back what this run wrote.
    async fn check(&self, session: &mut impl Session<'o>) -> io::Result<()> {
        match self.options.work {
            Work::Queue => expect(0, session.dequeue(&self.any_value).await?).map(drop),
            // Of two clients that raced for a key, either may have been the last.
            Work::Churn => Ok(()),
            _ => {
                let sample = self.tally.borrow().sample();
                for (key, counter) in sample {
                    if session.read(key, &self.values.prefix(counter)).await? != 1 {
                        return Err(io::Error::other(format!(
                            "{key} lacks what was written to it"
                        )));
                    }
                }
                Ok(())
            }
        }
    }
}

fn expect(wanted: usize, found: usize) -> io::Result<usize> {
    if found == wanted {
        return Ok(found);
    }
    Err(io::Error::other(format!("an answer holds {found} values instead of {wanted}")))
}
