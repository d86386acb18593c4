//! The safety checks that `make guards` disables, one at a time, to show that the simulation
//! notices.
//!
//! Each check names its guard where it is made, so the name moves with the code. Only a build with
//! the `sabotage` feature can switch one off. In any other, `is_on` is the constant `true`.

#[cfg(all(feature = "sabotage", not(debug_assertions)))]
compile_error!("the `sabotage` feature is for the simulation, and must never be in a release");

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Guard {
    Enforce,
    HoldTags,
    HoldCommand,
    HoldParents,
    Limits,
    LimitsBetweenFunctions,
    CleanupTag,
    Ownership,
    References,
    RoutesToANat,
    LiveCluster,
    ClusterElsewhere,
    Grace,
    GraceStartsAgain,
    Warning,
    WarnAgain,
    FreshRead,
    UnknownIsNotAbsent,
    RecordFirst,
    Repairs,
    CloseLostWrites,
    ResendNotices,
    RouteImpact,
    ComparePaths,
    ConvergedOnlyIfUnbroken,
    NoEgress,
    ForeignTable,
    MirrorTag,
    OwnRoutesOnly,
    PruneOnlyWhatIsGone,
    BroughtTable,
    ReleaseOnlyLeavers,
    LettingGo,
    MirrorsFollowNodes,
    OwnerWouldRevert,
    TeardownTag,
    Gone,
    Dormant,
    EmptyNetwork,
    SecurityGroups,
    OtherClusters,
    Traffic,
    Functions,
    ControlPlanes,
    Terminated,
    OwnReferences,
    OwnRecords,
    TeardownGrace,
    TeardownStartsAgain,
    StopIfWoken,
    StopBetweenResources,
    TearDownOnce,
    FailedReads,
    Advice,
}

#[cfg(feature = "sabotage")]
static OFF: std::sync::OnceLock<Guard> = std::sync::OnceLock::new();

impl Guard {
    pub fn is_on(self) -> bool {
        !self.is_off()
    }

    #[cfg(not(feature = "sabotage"))]
    pub const fn is_off(self) -> bool {
        false
    }

    #[cfg(feature = "sabotage")]
    pub fn is_off(self) -> bool {
        OFF.get() == Some(&self)
    }

    /// Disables this guard for the rest of the process. Only the first call counts.
    #[cfg(feature = "sabotage")]
    pub fn switch_off(self) {
        OFF.get_or_init(|| self);
    }
}
