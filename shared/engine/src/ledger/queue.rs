//! The requests for an account's caps that are waiting to be saved.

use netmend_core::id::Account;
use netmend_core::ledger::Spend;
use netmend_core::policy::Limits;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

pub enum Request {
    Spend(Spend, Limits),
    Refund(Spend),
}

pub type Answer = oneshot::Sender<Result<bool, String>>;

#[derive(Default)]
pub struct Queue {
    pub waiting: Mutex<Vec<(Request, Answer)>>,
    pub saving: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
pub struct Queues(pub Arc<Mutex<BTreeMap<Account, Arc<Queue>>>>);
