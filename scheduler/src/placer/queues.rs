//! A queue for each job type. Queues below their share go first, and the rest borrow what is left.

use std::collections::{BTreeMap, BTreeSet};

use yarnwise_domain::{App, AppId, Resources, Role, Timestamp};

#[derive(Default)]
pub(super) struct Queues(Vec<Queue>);

#[derive(Default)]
struct Queue {
    job_type: String,
    share: f64,
    used: Resources,
    members: usize,
    /// By size, so that a search looks at one application for each size, however many wait.
    waiting: BTreeMap<Class, BTreeSet<(Timestamp, AppId)>>,
}

/// A size, and whether it is for an application master.
type Class = (Resources, bool);

/// What the queues hold for one application.
pub(super) struct Ticket {
    queue: usize,
    used: Resources,
    waiting: Option<(Class, (Timestamp, AppId))>,
}

impl Queues {
    pub fn join(&mut self, job_type: &str) -> Ticket {
        let own = self.0.iter().position(|queue| queue.job_type == job_type);
        let queue = own.or_else(|| self.0.iter().position(|queue| queue.members == 0)).unwrap_or_else(|| {
            self.0.push(Queue::default());
            self.0.len() - 1
        });
        job_type.clone_into(&mut self.0[queue].job_type);
        self.0[queue].members += 1;
        Ticket { queue, used: Resources::NONE, waiting: None }
    }

    pub fn leave(&mut self, ticket: Ticket) {
        let queue = &mut self.0[ticket.queue];
        queue.members -= 1;
        queue.used -= ticket.used;
        queue.stop_waiting(&ticket);
    }

    /// A type that the quota table has yet to meet gets an even share.
    pub fn set_shares(&mut self, shares: &[(String, f64)]) {
        for queue in &mut self.0 {
            let known = shares.iter().find(|(job_type, _)| *job_type == queue.job_type);
            queue.share = known.map_or(1.0 / (shares.len() + 1) as f64, |&(_, share)| share);
        }
    }

    pub fn update(&mut self, ticket: &mut Ticket, id: AppId, app: &App, turn: Timestamp) {
        let queue = &mut self.0[ticket.queue];
        queue.used = queue.used - ticket.used + app.used;
        ticket.used = app.used;
        let waiting =
            app.waiting().next().map(|demand| ((demand.size, demand.role == Role::Master), (turn, id)));
        if waiting != ticket.waiting {
            queue.stop_waiting(ticket);
            ticket.waiting = waiting;
            if let Some((class, place)) = waiting {
                queue.waiting.entry(class).or_default().insert(place);
            }
        }
    }

    pub fn first(
        &self,
        cluster: Resources,
        passed: &[AppId],
        allows: impl Fn(Resources, bool) -> bool,
    ) -> Option<AppId> {
        let heads = self.0.iter().filter_map(|queue| {
            let classes = queue.waiting.iter().filter(|((size, is_master), _)| allows(*size, *is_master));
            let head =
                classes.filter_map(|(_, line)| line.iter().find(|(_, app)| !passed.contains(app))).min()?;
            let is_borrowing = queue.used.dominant_share(cluster) >= queue.share;
            Some((is_borrowing, head))
        });
        heads.min().map(|(_, &(_, app))| app)
    }

    pub fn audit(&self, used_by_apps: Resources) -> Result<(), String> {
        let used: Resources = self.0.iter().map(|queue| queue.used).sum();
        if used != used_by_apps {
            return Err(format!("the queues hold {used}, and their applications {used_by_apps}"));
        }
        match self.0.iter().find(|queue| queue.members == 0 && !queue.waiting.is_empty()) {
            Some(queue) => Err(format!("queue {} has asks, but no applications", queue.job_type)),
            None => Ok(()),
        }
    }
}

impl Queue {
    fn stop_waiting(&mut self, ticket: &Ticket) {
        let Some((class, place)) = &ticket.waiting else { return };
        if self.waiting.get_mut(class).is_some_and(|line| line.remove(place) && line.is_empty()) {
            self.waiting.remove(class);
        }
    }
}
