//! A pool as it exists in one process: its gate, its crews, and how it starts.

mod resize;

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

pub(crate) use self::resize::Reason;
use crate::call::Call;
use crate::call::gate::Gate;
use crate::call::spin::Patience;
use crate::measure::{self, Meter};
use crate::pool::Declared;
use crate::report::{self, Resize};
use crate::sizing::env::Env;
use crate::sizing::plan::Plan;
use crate::sync::{Apart, lock};
use crate::warn::{printable, warn_once};
use crate::workers::crew::{Crew, Order};
use crate::workers::roster::Roster;
use crate::{Policy, registry, workers};

/// How long a pool that got no thread at all waits before it asks again.
const RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Engine {
    pub(crate) declared: Declared,
    /// The address of the `Pool`, which identifies it.
    pub(crate) owner: usize,
    pub(crate) gate: Gate<Call, Arc<Crew>>,
    pub(crate) meter: Meter,
    /// For yields, and for the pauses before them.
    pub(crate) caller_patience: [Patience; 2],
    pub(crate) worker_patience: [Patience; 2],
    pub(crate) poll_patience: Patience,
    /// Async calls that have been sent and not collected.
    pub(crate) futures: Apart<AtomicUsize>,
    /// Held while threads start, so never taken by an executor's thread. Taken before the gate's.
    setup: Mutex<Setup>,
    has_starter: AtomicBool,
    has_warned_of_refusal: AtomicBool,
    /// Whether a body has been seen to give rayon work of its own. It never goes back to false.
    forks: AtomicBool,
}

pub(crate) struct Setup {
    coded: Policy,
    refused_at: Option<Instant>,
    pub(crate) started: Option<Started>,
}

pub(crate) struct Started {
    /// As it was at the start.
    env: Env,
    pub(crate) plan: Plan,
    /// Rises with each new policy.
    pub(crate) edition: u64,
    pub(crate) threads: usize,
    pub(crate) crew: Arc<Crew>,
    /// Every crew that may still have a thread. A roster outlives its crew while detached jobs run.
    crews: Vec<(Weak<Crew>, Weak<Roster>)>,
    pub(crate) resizes: VecDeque<Resize>,
    pub(crate) resize_count: u64,
}

impl Engine {
    pub(crate) fn new(declared: Declared, owner: usize, coded: Policy) -> Self {
        Self {
            declared,
            owner,
            gate: Gate::new(),
            meter: Meter::default(),
            caller_patience: Default::default(),
            worker_patience: Default::default(),
            poll_patience: Patience::default(),
            futures: Apart::default(),
            setup: Mutex::new(Setup {
                coded,
                refused_at: None,
                started: None,
            }),
            has_starter: AtomicBool::new(false),
            has_warned_of_refusal: AtomicBool::new(false),
            forks: AtomicBool::new(false),
        }
    }

    pub(crate) fn setup(&self) -> MutexGuard<'_, Setup> {
        lock(&self.setup)
    }

    pub(crate) fn forks(&self) -> bool {
        self.forks.load(Ordering::Relaxed)
    }

    pub(crate) fn note_fork(&self) {
        if !self.forks() {
            self.forks.store(true, Ordering::Relaxed);
        }
    }

    /// The rosters that still have threads, each with its crew if that still takes jobs.
    pub(crate) fn rosters(&self) -> Vec<(Option<Arc<Crew>>, Arc<Roster>)> {
        let setup = self.setup();
        let crews = setup.started.iter().flat_map(|started| &started.crews);
        crews
            .filter_map(|(crew, roster)| Some((crew.upgrade(), roster.upgrade()?)))
            .collect()
    }

    /// Starts the pool unless it has started. False if it has no thread.
    #[cold]
    pub(crate) fn start(&'static self) -> bool {
        let mut setup = self.setup();
        if setup.started.is_some() || setup.refused_at.is_some_and(|time| time.elapsed() < RETRY) {
            return setup.started.is_some();
        }
        let env = Env::read();
        let plan = self.declared.plan(setup.coded, &env, env.cpus());
        let is_first_report = report::output::arm(&env);
        let (crew, refusal) = Crew::hire(self, Order::of(&plan, plan.threads));
        let threads = crew.as_ref().map_or(0, |crew| crew.roster.live());
        setup.refused_at = crew.is_none().then(Instant::now);
        if let Some(crew) = crew {
            let started = setup.started.insert(Started {
                env: env.clone(),
                plan: plan.clone(),
                edition: 0,
                threads,
                crew: Arc::clone(&crew),
                crews: Vec::new(),
                resizes: VecDeque::new(),
                resize_count: 0,
            });
            self.hand_over(started, crew, threads);
        }
        drop(setup);

        registry::warn_of_faults(&env);
        self.announce(&plan, threads, refusal);
        if is_first_report {
            measure::measure();
        }
        threads > 0
    }

    /// As `start`, for a caller that must not block. With no thread to be had, it runs the calls.
    #[cold]
    pub(crate) fn start_in_background(&'static self) {
        let give_up = || {
            // Cleared first: a call that saw the flag set is in the queue by now.
            self.has_starter.store(false, Ordering::SeqCst);
            while let Some(call) = self.gate.withdraw_unstaffed() {
                call.run_here(self);
            }
        };
        if self.has_starter.swap(true, Ordering::SeqCst) {
            return;
        }
        let start = move || {
            if !self.start() {
                give_up();
            }
        };
        if workers::spawn_helper(start).is_err() {
            start();
        }
    }

    /// What follows a new plan, once no lock is held.
    fn announce(&'static self, plan: &Plan, threads: usize, refusal: Option<io::Error>) {
        plan.conflict
            .iter()
            .chain(&plan.surprise)
            .for_each(|message| warn_once(message));
        if let Some(error) = refusal {
            let outcome = match threads {
                0 => "calls run on their callers' threads".to_owned(),
                _ => format!("it runs on {threads} of {} threads", plan.threads),
            };
            self.warn_of_refusal(&outcome, &error);
        }
        if threads > 0 && (plan.is_auto() || measure::is_on()) {
            measure::monitor::attend(self);
        }
    }

    pub(crate) fn warn_of_refusal(&self, outcome: &str, error: &io::Error) {
        if !self.has_warned_of_refusal.swap(true, Ordering::Relaxed) {
            let name = printable(self.declared.name);
            warn_once(&format!(
                "pool {name}: the system refused a thread ({error}), so {outcome}"
            ));
        }
    }
}
