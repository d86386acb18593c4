//! Which of a zone's records are its cluster's.

use std::collections::HashSet;

use crate::facts::Identity;
use crate::model::{RecordSet, Zone};
use crate::owner::{self, Tool};

/// The records that neither the cluster's tool nor its external-dns made.
pub(super) fn foreign_records<'z>(
    zone: &'z Zone,
    records: &'z [RecordSet],
    cluster: &'z Identity<'_>,
) -> impl Iterator<Item = &'z RecordSet> {
    let markers: HashSet<_> =
        records.iter().filter(|it| is_marker(it, cluster)).map(name_of).collect();
    records.iter().filter(move |record| {
        let is_own = is_marker(record, cluster)
            || is_marked(record, &markers)
            || is_made_by_tool(zone, record, cluster)
            || cluster.owns(&record.tags);
        // Several clusters can share a name through a routing policy, each with a record of its own.
        !record.is_default() && (record.has_policy || !is_own)
    })
}

/// Route 53 lists a wildcard in octal.
fn name_of(record: &RecordSet) -> String {
    record.name.to_lowercase().replace(r"\052", "*")
}

fn leads_to_a_host(record: &RecordSet) -> bool {
    matches!(record.kind.as_str(), "A" | "AAAA" | "CNAME")
}

/// Whether it is one of the TXT records by which external-dns marks the cluster's records.
fn is_marker(record: &RecordSet, cluster: &Identity<'_>) -> bool {
    let names_the_cluster = |text: &String| {
        let mut labels = text.trim_matches('"').split(',');
        labels.next() == Some("heritage=external-dns")
            && labels
                .find_map(|it| it.strip_prefix("external-dns/owner="))
                .is_some_and(|it| cluster.answers_to(it))
    };
    !record.texts.is_empty() && record.texts.iter().all(names_the_cluster)
}

/// A marker has the record's name, in newer releases after its type. Some releases mark a
/// Route 53 alias as a CNAME.
fn is_marked(record: &RecordSet, markers: &HashSet<String>) -> bool {
    let (name, kind) = (name_of(record), record.kind.to_lowercase());
    leads_to_a_host(record)
        && (markers.contains(&name)
            || markers.contains(&format!("{kind}-{name}"))
            || (record.is_alias && markers.contains(&format!("cname-{name}"))))
}

fn is_made_by_tool(zone: &Zone, record: &RecordSet, cluster: &Identity<'_>) -> bool {
    let name = name_of(record);
    // kOps names its records after the cluster, whose zone may be that of a parent domain.
    let full = format!("{name}.{}", zone.name.to_lowercase());
    let under = |name: &&str| full.strip_suffix(&name.to_lowercase())?.strip_suffix('.');
    let is_kops = cluster.names.iter().filter_map(under).any(|name| {
        matches!(name, "api" | "api.internal" | "bastion" | "kops-controller.internal")
            || (name.starts_with("etcd-") && name.ends_with(".internal"))
    });
    let is_openshift = matches!(name.as_str(), "api" | "api-int" | "*.apps");
    // Other tools write the plain tag too. An OpenShift cluster's name, unlike kOps's, has no dot.
    let may_be_openshift = owner::owner_tags(&zone.tags)
        .all(|tag| matches!(tag.tool, Tool::Kubernetes | Tool::Capa) && !tag.cluster.contains('.'));
    leads_to_a_host(record)
        && owner::owner_tags(&zone.tags).any(|tag| match tag.tool {
            Tool::Capz => name == "apiserver",
            Tool::Kops => is_kops,
            Tool::OpenShift => is_openshift,
            // On AWS this may be the only tag that either leaves.
            Tool::Kubernetes => is_kops || (is_openshift && may_be_openshift),
            Tool::Aks | Tool::Capa | Tool::Eksctl | Tool::Gardener | Tool::VpcCni => false,
            Tool::Eks | Tool::LoadBalancerController | Tool::Cilium => false,
        })
}
