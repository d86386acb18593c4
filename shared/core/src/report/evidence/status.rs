//! A tripped breaker, as far as the ledger alone can describe it.

use super::declare::evidence;
use crate::id::ResourceId;
use crate::report::command::{Command, Resume, Undo};
use crate::text::names;
use crate::work::Writer;

evidence! {
    Tripped {
        Fought { writer: Option<Writer>, explain: Command, resume: Resume } => Contested,
            "{} keeps undoing netmend's work here, and netmend has stopped repairing it. To see how \
             to end that, run `{explain}`. Then run `{resume}`.",
            writer.as_ref().map_or("Another tool or person".to_owned(), Writer::to_string);
        CameBack { explain: Command, resume: Resume } => RecreatedByOwner,
            "Something has put back what netmend deleted here, so netmend has stopped. To see how to \
             end that, run `{explain}`. Then run `{resume}`.";
        HalfTornDown { undo: Undo, resume: Resume } => Interrupted,
            "Its teardown has stopped half way, and traffic that needs it may be lost. To put back \
             what was removed, run `{undo}`. To leave it as it is, run `{resume}`.";
        Unfinished { explain: Command, undo: Undo } => Interrupted,
            "Its teardown is half done, and traffic that needs it may be lost. netmend carries on \
             once nothing stops it. To see what does, run `{explain}`. To put back what was \
             removed, run `{undo}`.";
        Woken { deleted: Vec<ResourceId>, resume: Resume } => Interrupted,
            "Its network came alive half way through a teardown, which had already deleted {}. Once \
             the network is as it should be, run `{resume}`.", names(deleted);
        Refused { cause: String, doctor: Command } => Denied,
            "The last write was denied: {}. To check the permissions and locks, run `{doctor}`.",
            cause.trim_end_matches('.');
    }
}
