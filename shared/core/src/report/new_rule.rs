//! The command that adds a rule to a filter. netmend itself never writes one.

use std::fmt;

use ipnet::IpNet;
use itertools::Itertools;
use serde_json::json;

use crate::id::{ResourceId, Scope};
use crate::model::{FilterRule, Kind, Party};
use crate::ports::{ICMP, ICMP_V6, TCP, UDP, has_ports};
use crate::text::shell_word;

#[derive(Clone, Debug, PartialEq)]
pub struct NewRule {
    pub scope: Scope,
    /// A security group, an ACL or an NSG.
    pub kind: Kind,
    pub filter: ResourceId,
    /// It allows one range of ports, or everything. On AWS it names only the other end.
    pub rule: FilterRule,
    /// The subnets and interfaces whose traffic it changes. A hold on any of them covers it.
    pub guards: Vec<ResourceId>,
}

impl fmt::Display for NewRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope, kind, filter, rule, .. } = self;
        let (protocol, priority) = (rule.protocol.unwrap_or_default(), rule.priority);
        let number = rule.protocol.map_or("-1".to_owned(), |it| it.to_string());
        let (first, last) = rule.ports.first().copied().unwrap_or_default();
        let is_icmp = [ICMP, ICMP_V6].contains(&protocol);
        let way = if rule.inbound { "ingress" } else { "egress" };
        let region = shell_word(scope.region.as_deref().unwrap_or_default());
        let id = shell_word(filter.name());
        if *kind == Kind::SecurityGroup {
            let (v4, v6): (Vec<_>, Vec<_>) = rule.prefixes().partition(|it| it.addr().is_ipv4());
            let mut permission = json!({ "IpProtocol": number });
            if has_ports(protocol) || is_icmp {
                permission["FromPort"] = json!(first);
                permission["ToPort"] = json!(if is_icmp { 0 } else { last });
            }
            for (list, field, prefixes) in
                [("IpRanges", "CidrIp", v4), ("Ipv6Ranges", "CidrIpv6", v6)]
            {
                if !prefixes.is_empty() {
                    permission[list] = prefixes.iter().map(|it| json!({ field: it })).collect();
                }
            }
            for party in rule.parties() {
                if let Party::Group(id) = party {
                    permission["UserIdGroupPairs"] = json!([{ "GroupId": id }]);
                }
            }
            let permissions = shell_word(&json!([permission]).to_string());
            return write!(
                f,
                "aws ec2 authorize-security-group-{way} --region {region} --group-id {id} \
                 --ip-permissions {permissions}"
            );
        }
        if *kind == Kind::Acl {
            let prefix = rule.prefixes().next().unwrap_or_default();
            let version = if let IpNet::V6(_) = prefix { "ipv6-" } else { "" };
            let ports = match protocol {
                _ if is_icmp => format!(" --icmp-type-code Type={first},Code=0"),
                TCP | UDP => format!(" --port-range From={first},To={last}"),
                _ => String::new(),
            };
            return write!(
                f,
                "aws ec2 create-network-acl-entry --region {region} --network-acl-id {id} --{way} \
                 --rule-number {priority} --rule-action allow --protocol {number}{ports} \
                 --{version}cidr-block {prefix}"
            );
        }
        let side =
            |parties: &[Party]| parties.iter().map(|it| shell_word(&it.to_string())).join(" ");
        write!(
            f,
            "az network nsg rule create --subscription {} --resource-group {} --nsg-name {id} --name {} \
             --priority {priority} --direction {} --access Allow --protocol {} \
             --source-address-prefixes {} --destination-address-prefixes {} --destination-port-ranges {}",
            shell_word(&scope.account.id),
            shell_word(filter.group().as_ref().map_or("", |it| it.name())),
            shell_word(rule.name.as_deref().unwrap_or_default()),
            if rule.inbound { "Inbound" } else { "Outbound" },
            Self::azure_protocol(protocol).unwrap_or("'*'"),
            side(&rule.sources),
            side(&rule.destinations),
            if has_ports(protocol) { first.to_string() } else { "'*'".to_owned() },
        )
    }
}

impl NewRule {
    /// An NSG's rule can name only these.
    pub fn azure_protocol(number: u8) -> Option<&'static str> {
        ["Tcp", "Udp", "Icmp", "Esp", "Ah"]
            .into_iter()
            .find(|it| crate::ports::protocol(it) == Some(number))
    }
}
