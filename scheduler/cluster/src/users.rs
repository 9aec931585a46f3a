//! Tracks the resources that each user holds, summed over all queues.

use rustc_hash::FxHashMap;
use yarnwise_domain::Resources;

use crate::slab::Slab;

/// The id stays the same while the user has applications, and is then reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UserId(pub(crate) u32);

#[derive(Debug, Default)]
pub struct User {
    pub name: String,
    pub used: Resources,
    /// The number of containers that the user's gangs hold.
    pub gang_slots: u64,
    pub(crate) running_apps: u32,
    apps: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Users {
    pub all: Slab<User>,
    ids: FxHashMap<String, UserId>,
}

impl Users {
    pub fn join(&mut self, name: &str) -> UserId {
        let id = *self.ids.entry(name.to_owned()).or_insert_with(|| {
            let user = User { name: name.to_owned(), ..User::default() };
            UserId(self.all.insert(user))
        });
        self.all[id.0].apps += 1;
        id
    }

    pub fn leave(&mut self, id: UserId) {
        self.all[id.0].apps -= 1;
        if self.all[id.0].apps == 0 {
            let user = self.all.remove(id.0);
            self.ids.remove(&user.name);
        }
    }
}
