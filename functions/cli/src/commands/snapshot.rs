//! `snapshot`, and reading one back.

use std::path::Path;

use anyhow::{Result, ensure};
use netmend_core::id::{Provider, ResourceId, Scope, Target};
use netmend_core::inventory::{Query, Read};
use netmend_core::model::Kind;
use netmend_core::policy::Policy;
use netmend_core::report::Finding;
use netmend_core::report::evidence::Run;
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::Snapshot;
use netmend_core::text::{self, count, shell_word};
use netmend_core::work::Work;
use netmend_engine::selection::Selection;
use serde_json::json;

use super::init::discover::discover;
use crate::args::{self, Format, Global};
use crate::connect::{Connection, PROVIDERS, policy_if_any, with_state_ledger};
use crate::console::{self, Screen, note};
use crate::exit::{Exit, usage};
use crate::files::{self, Draft};
use crate::progress::Spinner;
use crate::render::names::Names;

pub async fn run(global: &Global, args: &args::Snapshot) -> Result<Exit> {
    let draft = args.out.as_deref().map(Draft::replacing::<Snapshot>).transpose()?;
    let selection = args.places.selection();
    let connection = Connection::open(global, &selection).await?;
    let snapshot = connection.snapshot_with(&selection, Snapshot::wanted_by_any_flow).await;
    let gaps = gaps(&snapshot);
    gaps.iter().chain(&optional_gaps(&snapshot)).for_each(note);
    let Some((draft, path)) = draft.zip(args.out.as_deref()) else {
        console::print(&String::from_utf8(snapshot.to_bytes())?)?;
        return Ok(Exit::failed_if(!gaps.is_empty()));
    };
    let read_some = snapshot
        .inventory
        .reads
        .values()
        .any(|read| matches!(read, Read::Complete | Read::Partial(_)));
    ensure!(read_some, "nothing could be read, so {} was not written", path.display());
    draft.save(&snapshot.to_bytes())?;

    let resources = snapshot.inventory.scopes.values().map(|all| all.iter().count()).sum();
    let (path, scopes) = (path.to_string_lossy(), &snapshot.scopes);
    if global.output == Format::Json {
        console::print_json(&json!({
            "version": 1, "file": path, "scopes": scopes, "resources": resources, "failures": gaps,
        }))?;
    } else {
        let (resources, scopes) = (count(resources, "resource"), text::list(scopes));
        Screen::default()
            .line(format!("Saved {resources} of {scopes}. To plan with no credentials:"))
            .next_command(format!("netmend plan --snapshot {}", shell_word(&path)))
            .print()?;
    }
    Ok(Exit::failed_if(!gaps.is_empty()))
}

impl Connection {
    pub(super) async fn snapshot(&self, selection: &Selection) -> Snapshot {
        self.snapshot_with(selection, |_| Vec::new()).await
    }

    /// With the further reads that are `wanted` for flows.
    pub(super) async fn snapshot_with(
        &self,
        selection: &Selection,
        wanted: impl Fn(&Snapshot) -> Vec<Query>,
    ) -> Snapshot {
        let reading = async {
            let mut snapshot = self.engine.snapshot(selection).await;
            self.engine.extend(&mut snapshot, wanted).await;
            snapshot
        };
        self.spinner.during(reading).await
    }
}

/// What could not be read. One cause, such as a lapsed sign-in, is given once.
pub fn gaps(snapshot: &Snapshot) -> Vec<String> {
    let failures = snapshot.failures.iter().map(|finding| finding.message.clone());
    failures.chain(by_cause(snapshot.inventory.failures())).collect()
}

/// The same for the reads that a role need not allow, and does not. Those are no failure.
pub fn optional_gaps(snapshot: &Snapshot) -> Vec<String> {
    by_cause(snapshot.inventory.reads.iter().filter_map(|(query, read)| match read {
        Read::NotAllowed(cause) => Some((query, None, cause.as_str())),
        Read::Complete | Read::Partial(_) | Read::Failed(_) => None,
    }))
}

fn by_cause<'s>(
    failures: impl Iterator<Item = (&'s Query, Option<&'s ResourceId>, &'s str)>,
) -> Vec<String> {
    let mut causes = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (query, item, cause) in failures {
        causes
            .entry(cause)
            .or_default()
            .push(item.map_or_else(|| query.to_string(), |id| id.name().into()));
    }
    causes
        .iter()
        .map(|(cause, all)| format!("Could not read {}: {cause}", text::list(all)))
        .collect()
}

/// A saved snapshot, cut down to the filters, and the policy to try against it.
pub struct Offline {
    pub snapshot: Snapshot,
    pub policy: Policy,
}

impl From<Snapshot> for Offline {
    /// One that has just been taken, whose own policy knows what was discovered.
    fn from(snapshot: Snapshot) -> Self {
        Self { policy: snapshot.policy.clone(), snapshot }
    }
}

/// The policy, or without one the places that `init` would choose.
pub struct Places {
    pub policy: Policy,
    /// The filters that are still to be applied.
    pub selection: Selection,
    /// What was left out.
    pub remarks: Vec<String>,
    pub has_policy: bool,
}

impl Places {
    pub async fn find(global: &Global, selection: &Selection) -> Result<Self> {
        let selection = Selection { networks: Vec::new(), ..selection.clone() };
        if let Some(policy) = policy_if_any(global.policy())? {
            return Ok(Self { policy, selection, remarks: Vec::new(), has_policy: true });
        }
        let found = Spinner::default().during(discover(None, &selection)).await?;
        // The policy already has the regions and subscriptions. As a filter, a region would leave out Route 53.
        let selection = Selection { regions: Vec::new(), subscriptions: Vec::new(), ..selection };
        Ok(Self { policy: found.policy, selection, remarks: found.left_out, has_policy: false })
    }
}

impl Offline {
    /// From a file, or else from the clouds, with remarks on what was left out. With no policy, the
    /// places are chosen as `init` chooses them. A ledger helps, but is not needed.
    pub async fn obtain(
        global: &Global,
        file: Option<&Path>,
        selection: &Selection,
        wanted: impl Fn(&Snapshot) -> Vec<Query>,
    ) -> Result<(Self, Vec<String>)> {
        if let Some(path) = file {
            return Ok((Self::load(global, path, selection)?, Vec::new()));
        }
        let Places { policy, selection, mut remarks, .. } = Places::find(global, selection).await?;
        let connection = Connection::without_ledger(with_state_ledger(policy)?, &selection).await?;
        let connection = match connection.readable_ledger().await {
            Ok(ledger) => connection.using(ledger),
            Err(error) => {
                remarks.push(format!("The ledger is left out: {error:#}"));
                connection
            }
        };
        Ok((connection.snapshot_with(&selection, wanted).await.into(), remarks))
    }

    pub fn load(global: &Global, path: &Path, selection: &Selection) -> Result<Self> {
        let mut snapshot: Snapshot = files::load(path)?;
        let mut policy = policy_if_any(global.policy())?.unwrap_or_else(|| {
            note("There is no netmend.toml here, so the snapshot's own policy is used.");
            snapshot.policy.clone()
        });
        snapshot.inform(&mut policy);
        let absent = absent(&snapshot, &policy, selection);
        snapshot.scopes.retain(|scope| selection.includes(scope) && policy.covers(scope));
        // These failures are about a whole cloud or account, which is what their id says.
        snapshot.failures.retain(|failure| {
            let cloud = failure.resource.key().split('/').next().and_then(|name| name.parse().ok());
            cloud.is_none_or(|cloud: Provider| selection.includes_cloud(cloud))
        });
        snapshot.failures.extend(absent);
        // Any policy for AWS covers Route 53, whatever its regions.
        let counts = |it: &Scope| !it.is_route53() || !snapshot.resources(it).zones.is_empty();
        ensure!(
            snapshot.scopes.iter().any(counts) || !snapshot.failures.is_empty(),
            usage!("the policy and the filters leave nothing of the snapshot {}", path.display())
        );
        Ok(Self { snapshot, policy })
    }
}

/// The clouds and scopes that are asked about, and that the snapshot cannot speak for.
fn absent(snapshot: &Snapshot, policy: &Policy, selection: &Selection) -> Vec<Finding> {
    let mut scopes = policy.known_scopes(&snapshot.scopes);
    let clouds = PROVIDERS.into_iter().filter(|&cloud| {
        policy.names(cloud)
            && selection.includes_cloud(cloud)
            && scopes.iter().all(|it| it.provider() != cloud)
    });
    let clouds: Vec<_> = clouds.map(Target::from).collect();
    scopes.retain(|it| selection.includes(it) && !snapshot.scopes.contains(it));
    let lacks =
        |it: Target| Finding::new(it.clone(), &Run::NotInSnapshot { place: it.to_string() });
    clouds.into_iter().chain(scopes.iter().map(Target::from)).map(lacks).collect()
}

/// What a backfill would look at, found in a snapshot.
pub fn work(snapshot: &Snapshot, selection: &Selection) -> Result<Vec<Work>> {
    if selection.networks.is_empty() {
        return Ok(snapshot.scopes.iter().cloned().map(Work::sweep).collect());
    }
    let names = Names::of(&snapshot.inventory);
    let networks = |scope: &'_ Scope| snapshot.inventory.scopes.get(scope).map(|all| &all.networks);
    let mut work = Vec::new();
    for wanted in selection.network_ids() {
        let before = work.len();
        for scope in &snapshot.scopes {
            let ids = networks(scope).into_iter().flatten().map(|network| &network.id.0);
            let found = ids.filter(|id| {
                **id == wanted || ResourceId::new(names.short(&(*id).into())) == wanted
            });
            work.extend(found.map(|id| Work::resource(scope.clone(), Kind::Network, id.clone())));
        }
        ensure!(work.len() > before, usage!("the snapshot has no network {wanted:?}"));
    }
    Ok(work)
}
