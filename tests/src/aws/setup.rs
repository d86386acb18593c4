//! Building a network on moto, and looking at it. Zones are given by their letter.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;
use warp::http::Method;

use super::xml::{self, items};
use super::{Place, Reply};

pub type Tags<'a> = &'a [(&'a str, &'a str)];

/// A live cluster in `10.0.0.0/16`, with a private subnet, table and NAT gateway in zones a and b.
/// `10.0.100.0/24` and above are free.
pub struct Cluster {
    pub vpc: String,
    pub gateway: String,
    pub public_subnet: String,
    pub subnets: [String; 2],
    pub tables: [String; 2],
    pub nats: [String; 2],
    /// In zone a.
    pub node: String,
}

impl Place {
    /// Its resources are tagged `kubernetes.io/cluster/NAME=owned`. The VPC has `vpc_tags` only.
    pub fn cluster(&self, name: &str, vpc_tags: Tags) -> Cluster {
        let key = format!("kubernetes.io/cluster/{name}");
        let owned = &[(&*key, "owned")];
        let vpc = self.vpc("10.0.0.0/16", vpc_tags);
        let gateway = self.internet_gateway(&vpc);
        let public_subnet = self.subnet(&vpc, "10.0.0.0/24", 'a', owned);
        let public_table = self.table(&vpc, owned);
        self.route(&public_table, "0.0.0.0/0", &gateway);
        self.associate(&public_subnet, &public_table);
        let subnets = [("10.0.1.0/24", 'a'), ("10.0.2.0/24", 'b')]
            .map(|(range, zone)| self.subnet(&vpc, range, zone, owned));
        let nats = [(); 2].map(|()| self.nat(&public_subnet, &self.address(owned), owned));
        let tables = [0, 1].map(|zone| {
            let table = self.table(&vpc, owned);
            self.route(&table, "0.0.0.0/0", &nats[zone]);
            self.associate(&subnets[zone], &table);
            table
        });
        let node = self.instance(&subnets[0], owned);
        Cluster { vpc, gateway, public_subnet, subnets, tables, nats, node }
    }

    pub fn vpc(&self, range: &str, tags: Tags) -> String {
        self.create("CreateVpc", &[("CidrBlock", range)], "/vpc/vpcId", tags)
    }

    pub fn subnet(&self, vpc: &str, range: &str, zone: char, tags: Tags) -> String {
        let zone = format!("{}{zone}", self.region);
        let params = [("VpcId", vpc), ("CidrBlock", range), ("AvailabilityZone", &zone)];
        self.create("CreateSubnet", &params, "/subnet/subnetId", tags)
    }

    pub fn table(&self, vpc: &str, tags: Tags) -> String {
        self.create("CreateRouteTable", &[("VpcId", vpc)], "/routeTable/routeTableId", tags)
    }

    pub fn internet_gateway(&self, vpc: &str) -> String {
        let id =
            self.create("CreateInternetGateway", &[], "/internetGateway/internetGatewayId", &[]);
        self.ec2("AttachInternetGateway", &[("InternetGatewayId", &id), ("VpcId", vpc)]);
        id
    }

    pub fn address(&self, tags: Tags) -> String {
        self.create("AllocateAddress", &[("Domain", "vpc")], "/allocationId", tags)
    }

    pub fn nat(&self, subnet: &str, address: &str, tags: Tags) -> String {
        let params = [("SubnetId", subnet), ("AllocationId", address)];
        self.create("CreateNatGateway", &params, "/natGateway/natGatewayId", tags)
    }

    pub fn instance(&self, subnet: &str, tags: Tags) -> String {
        let params = [
            ("SubnetId", subnet),
            ("ImageId", "ami-12345678"),
            ("MinCount", "1"),
            ("MaxCount", "1"),
        ];
        self.create("RunInstances", &params, "/instancesSet/0/instanceId", tags)
    }

    /// An Auto Scaling group with no instances.
    pub fn scaling_group(&self, name: &str, subnet: &str, (key, value): (&str, &str)) {
        let call = |action: &str, params: &[(&str, &str)]| {
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("Action", action), ("Version", "2011-01-01")])
                .extend_pairs([("LaunchConfigurationName", name)].iter().chain(params))
                .finish();
            self.send("autoscaling", Method::POST, "/", &form);
        };
        let machine = [("ImageId", "ami-12345678"), ("InstanceType", "t3.small")];
        call("CreateLaunchConfiguration", &machine);
        let group = [
            ("AutoScalingGroupName", name),
            ("MinSize", "0"),
            ("MaxSize", "3"),
            ("VPCZoneIdentifier", subnet),
            ("Tags.member.1.Key", key),
            ("Tags.member.1.Value", value),
            ("Tags.member.1.PropagateAtLaunch", "true"),
        ];
        call("CreateAutoScalingGroup", &group);
    }

    pub fn interface(&self, subnet: &str, tags: Tags) -> String {
        let id = "/networkInterface/networkInterfaceId";
        self.create("CreateNetworkInterface", &[("SubnetId", subnet)], id, tags)
    }

    /// A private zone.
    pub fn zone(&self, name: &str, vpc: &str, tags: Tags) -> String {
        let request = format!(
            "<Name>{name}</Name><CallerReference>{name}{vpc}</CallerReference>\
             <VPC><VPCRegion>{}</VPCRegion><VPCId>{vpc}</VPCId></VPC>\
             <HostedZoneConfig><PrivateZone>true</PrivateZone></HostedZoneConfig>",
            self.region
        );
        let reply = xml::parse(self.route53("hostedzone", "CreateHostedZone", &request).text());
        let id = text(&reply["HostedZone"]["Id"]).replace("/hostedzone/", "");
        for (key, value) in tags {
            let [key, value] = [key, value].map(|text| xml::escape(text));
            let tag =
                format!("<AddTags><Tag><Key>{key}</Key><Value>{value}</Value></Tag></AddTags>");
            self.route53(&format!("tags/hostedzone/{id}"), "ChangeTagsForResource", &tag);
        }
        id
    }

    pub fn record(&self, zone: &str, name: &str, kind: &str, value: &str) {
        let values =
            format!("<ResourceRecord><Value>{}</Value></ResourceRecord>", xml::escape(value));
        self.create_record(
            zone,
            name,
            kind,
            &format!("<TTL>60</TTL><ResourceRecords>{values}</ResourceRecords>"),
        );
    }

    /// An A record that stands for a load balancer.
    pub fn alias(&self, zone: &str, name: &str, target: &str) {
        let alias = format!(
            "<AliasTarget><HostedZoneId>Z1CMS0P5QUZ6D5</HostedZoneId><DNSName>{target}</DNSName>\
             <EvaluateTargetHealth>false</EvaluateTargetHealth></AliasTarget>"
        );
        self.create_record(zone, name, "A", &alias);
    }

    fn create_record(&self, zone: &str, name: &str, kind: &str, content: &str) {
        let request = format!(
            "<ChangeBatch><Changes><Change><Action>CREATE</Action><ResourceRecordSet>\
             <Name>{name}</Name><Type>{kind}</Type>{content}\
             </ResourceRecordSet></Change></Changes></ChangeBatch>"
        );
        self.route53(&format!("hostedzone/{zone}/rrset"), "ChangeResourceRecordSets", &request);
    }

    /// Each record set, as Route 53 lists it.
    pub fn records(&self, zone: &str) -> Vec<String> {
        let reply =
            self.send("route53", Method::GET, &format!("/2013-04-01/hostedzone/{zone}/rrset"), "");
        let sets = reply.text().split("<ResourceRecordSet>").skip(1);
        sets.filter_map(|rest| Some(rest.split_once("</ResourceRecordSet>")?.0.to_owned()))
            .sorted()
            .collect()
    }

    pub fn security_group(&self, vpc: &str, name: &str, tags: Tags) -> String {
        let params = [("VpcId", vpc), ("GroupName", name), ("GroupDescription", name)];
        self.create("CreateSecurityGroup", &params, "/groupId", tags)
    }

    /// `via` is the id of a gateway, NAT gateway or instance.
    pub fn route(&self, table: &str, to: &str, via: &str) {
        let destination =
            if to.contains(':') { "DestinationIpv6CidrBlock" } else { "DestinationCidrBlock" };
        let target = match via.split('-').next() {
            Some("nat") => "NatGatewayId",
            Some("i") => "InstanceId",
            _ => "GatewayId",
        };
        self.ec2("CreateRoute", &[("RouteTableId", table), (destination, to), (target, via)]);
    }

    /// Returns the association's id.
    pub fn associate(&self, subnet: &str, table: &str) -> String {
        let params = [("SubnetId", subnet), ("RouteTableId", table)];
        self.create("AssociateRouteTable", &params, "/associationId", &[])
    }

    /// Returns the id that the association had.
    pub fn disassociate(&self, subnet: &str) -> String {
        let id = text(&self.association(subnet).unwrap()["routeTableAssociationId"]);
        self.ec2("DisassociateRouteTable", &[("AssociationId", &id)]);
        id
    }

    pub fn tag(&self, id: &str, tags: Tags) {
        for (key, value) in tags {
            self.ec2(
                "CreateTags",
                &[("ResourceId.1", id), ("Tag.1.Key", key), ("Tag.1.Value", value)],
            );
        }
    }

    /// The table that a subnet is explicitly associated with.
    pub fn table_of(&self, subnet: &str) -> Option<String> {
        self.association(subnet).map(|association| text(&association["routeTableId"]))
    }

    pub fn tables(&self) -> Vec<Value> {
        items(&self.ec2("DescribeRouteTables", &[])["routeTableSet"]).to_vec()
    }

    /// A table's targets by destination, without the local routes.
    pub fn routes(&self, table: &str) -> BTreeMap<String, String> {
        let first = |route: &Value, keys: &[&str]| {
            keys.iter().find_map(|key| route.get(key)).map(text).unwrap()
        };
        let reply = self.ec2("DescribeRouteTables", &[("RouteTableId.1", table)]);
        (items(&reply["routeTableSet"][0]["routeSet"]).iter())
            .map(|route| {
                let to = first(route, &["destinationCidrBlock", "destinationIpv6CidrBlock"]);
                (
                    to,
                    first(
                        route,
                        &["gatewayId", "natGatewayId", "instanceId", "networkInterfaceId"],
                    ),
                )
            })
            .filter(|(_, via)| via != "local")
            .collect()
    }

    pub fn tags(&self, id: &str) -> BTreeMap<String, String> {
        let filter = [("Filter.1.Name", "resource-id"), ("Filter.1.Value.1", id)];
        let reply = self.ec2("DescribeTags", &filter);
        items(&reply["tagSet"]).iter().map(|tag| (text(&tag["key"]), text(&tag["value"]))).collect()
    }

    /// Whether a table, NAT gateway, address or zone is still there.
    pub fn exists(&self, id: &str) -> bool {
        let (action, list, key) = match id.split('-').next() {
            Some("rtb") => ("DescribeRouteTables", "routeTableSet", "routeTableId"),
            Some("nat") => ("DescribeNatGateways", "natGatewaySet", "natGatewayId"),
            Some("eni") => {
                ("DescribeNetworkInterfaces", "networkInterfaceSet", "networkInterfaceId")
            }
            Some("eipalloc") => ("DescribeAddresses", "addressesSet", "allocationId"),
            _ => {
                let zones = self.send("route53", Method::GET, "/2013-04-01/hostedzone", "");
                return zones.text().contains(id);
            }
        };
        let reply = self.ec2(action, &[]);
        items(&reply[list]).iter().any(|item| item[key] == id && item["state"] != "deleted")
    }

    fn association(&self, subnet: &str) -> Option<Value> {
        let filter = [("Filter.1.Name", "association.subnet-id"), ("Filter.1.Value.1", subnet)];
        let reply = self.ec2("DescribeRouteTables", &filter);
        let all = items(&reply["routeTableSet"]).iter().flat_map(|t| items(&t["associationSet"]));
        all.filter(|association| association["subnetId"] == subnet).at_most_one().unwrap().cloned()
    }

    fn create(&self, action: &str, params: &[(&str, &str)], id: &str, tags: Tags) -> String {
        let id = text(self.ec2(action, params).pointer(id).unwrap());
        self.tag(&id, tags);
        id
    }

    fn route53(&self, path: &str, action: &str, content: &str) -> Reply {
        let namespace = "https://route53.amazonaws.com/doc/2013-04-01/";
        let body = format!(r#"<{action}Request xmlns="{namespace}">{content}</{action}Request>"#);
        self.send("route53", Method::POST, &format!("/2013-04-01/{path}"), &body)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}
