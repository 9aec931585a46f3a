//! Job types as virtual queues, each with a share of the cluster that the quota table sets.

use yarnwise_domain::Resources;

use super::order::JobTypeId;

#[derive(Default)]
pub(super) struct TypeShares {
    types: Vec<TypeShare>,
    capacity: Resources,
}

#[derive(Default)]
struct TypeShare {
    name: String,
    share: f64,
    used: Resources,
    apps: usize,
    /// It holds its share, or more. A heartbeat asks this often, so it is worked out at each change.
    is_borrowing: bool,
}

impl TypeShare {
    fn review(&mut self, capacity: Resources) {
        self.is_borrowing = self.used.dominant_share(capacity) >= self.share;
    }
}

impl TypeShares {
    pub fn join(&mut self, name: &str) -> JobTypeId {
        let own = self.types.iter().position(|known| known.name == name);
        let unused = || self.types.iter().position(|known| known.apps == 0);
        let index = own.or_else(unused).unwrap_or(self.types.len());
        if index == self.types.len() {
            self.types.push(TypeShare::default());
        }
        name.clone_into(&mut self.types[index].name);
        self.types[index].apps += 1;
        JobTypeId(index)
    }

    pub fn leave(&mut self, job_type: JobTypeId, used: Resources) {
        self.types[job_type.0].apps -= 1;
        self.book(job_type, used, Resources::NONE);
    }

    /// One application of this type used to hold `before`, and now holds `after`.
    pub fn book(&mut self, job_type: JobTypeId, before: Resources, after: Resources) {
        let own = &mut self.types[job_type.0];
        own.used = own.used - before + after;
        own.review(self.capacity);
    }

    /// A type that the quota table has yet to meet gets an even share.
    pub fn set_shares(&mut self, shares: &[(String, f64)]) {
        for job_type in &mut self.types {
            let known = shares.iter().find(|(name, _)| *name == job_type.name);
            job_type.share = known.map_or(1.0 / (shares.len() + 1) as f64, |&(_, share)| share);
            job_type.review(self.capacity);
        }
    }

    pub fn follow_capacity(&mut self, capacity: Resources) {
        if self.capacity != capacity {
            self.capacity = capacity;
            for job_type in &mut self.types {
                job_type.review(capacity);
            }
        }
    }

    #[inline]
    pub fn is_borrowing(&self, job_type: JobTypeId) -> bool {
        self.types[job_type.0].is_borrowing
    }

    pub fn used(&self) -> Resources {
        self.types.iter().map(|job_type| job_type.used).sum()
    }
}
