//! What the operator does about a teardown that has stopped.

use netmend_core::report::{Finding, Reason};
use netmend_core::step::Step;
use netmend_embedded::Mistake;
use netmend_engine::Undo;

use super::Driver;
use crate::finish;

impl Driver {
    /// Undoes one that was interrupted, and resumes it or one that a stack has undone. Returns whether
    /// the finding was of either kind.
    pub(super) fn attend_to(&mut self, finding: &Finding) -> Result<bool, Mistake> {
        let has_stopped = finding.reason == Reason::Interrupted
            || (finding.reason == Reason::RecreatedByOwner
                && finding.message.contains("Some stack"));
        let Some(id) = finding.resource.id().filter(|_| has_stopped) else { return Ok(false) };
        if finding.reason == Reason::Interrupted && finding.message.contains(&format!("undo {id}"))
        {
            let missing: Vec<Step> = {
                let checker = &self.stage().checker;
                checker.missing(id, checker.present()).into_iter().cloned().collect()
            };
            let engine = self.rig.engine();
            if let Ok(Undo::Revert { changes, .. }) = finish(engine.plan_undo(id)) {
                let undone = finish(engine.undo(id, &changes));
                if let Some(error) = undone.map_or_else(Some, |mut it| Some(it.left.pop()?.why)) {
                    return Err(Mistake(error.to_string()));
                }
            }
            let stage = &mut *self.stage();
            stage.observe();
            stage.count("teardowns undone");
            stage.checker.restored(&missing);
        }
        self.resume(id.as_str())?;
        Ok(true)
    }
}
