//! Making one resource at a time on moto, and looking at what is there. Zones are given by their letter.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;
use warp::http::Method;

use super::xml::{self, items};
use super::{Place, Reply};

pub type Tags<'a> = &'a [(&'a str, &'a str)];

impl Place {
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
        let id = text(&self.launch(subnet)["instanceId"]);
        self.tag(&id, tags);
        id
    }

    /// EC2 deletes an instance's primary interface with it. moto leaves the interface attached.
    pub fn terminate(&self, instance: &str) {
        let instance = [("InstanceId.1", instance)];
        let described = self.ec2("DescribeInstances", &instance);
        let primary = &described["reservationSet"][0]["instancesSet"][0]["networkInterfaceSet"][0];
        let id = text(&primary["networkInterfaceId"]);
        self.ec2("TerminateInstances", &instance);
        self.ec2("DeleteNetworkInterface", &[("NetworkInterfaceId", &id)]);
    }

    /// Returns EC2's description of the new instance.
    pub(super) fn launch(&self, subnet: &str) -> Value {
        let params = [
            ("SubnetId", subnet),
            ("ImageId", "ami-12345678"),
            ("MinCount", "1"),
            ("MaxCount", "1"),
        ];
        self.ec2("RunInstances", &params)["instancesSet"][0].take()
    }

    /// An Auto Scaling group with no instances. Commas separate its subnets. Returns its ARN.
    pub fn scaling_group(&self, name: &str, subnets: &str, tags: Tags) -> String {
        let call = |action: &str, params: &[(&str, &str)], tags: Tags| {
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("Action", action), ("Version", "2011-01-01")])
                .extend_pairs(params)
                .extend_pairs(numbered("Tags.member", tags))
                .finish();
            xml::parse(self.send("autoscaling", Method::POST, "/", &form).text())
        };
        let configuration = ("LaunchConfigurationName", name);
        let machine = [configuration, ("ImageId", "ami-12345678"), ("InstanceType", "t3.small")];
        call("CreateLaunchConfiguration", &machine, &[]);
        let group = [
            configuration,
            ("AutoScalingGroupName", name),
            ("MinSize", "0"),
            ("MaxSize", "3"),
            ("VPCZoneIdentifier", subnets),
        ];
        call("CreateAutoScalingGroup", &group, tags);
        let made =
            call("DescribeAutoScalingGroups", &[("AutoScalingGroupNames.member.1", name)], &[]);
        let groups = &made["DescribeAutoScalingGroupsResult"]["AutoScalingGroups"];
        text(&groups["member"]["AutoScalingGroupARN"])
    }

    pub fn interface(&self, subnet: &str, tags: Tags) -> String {
        let id = "/networkInterface/networkInterfaceId";
        self.create("CreateNetworkInterface", &[("SubnetId", subnet)], id, tags)
    }

    /// A private zone.
    pub fn zone(&self, name: &str, vpc: &str, tags: Tags) -> String {
        self.zone_of(name, &[(&self.region, vpc)], tags)
    }

    /// A zone for these VPCs, each with its region. A zone for none is public.
    pub(super) fn zone_of(&self, name: &str, vpcs: &[(&str, &str)], tags: Tags) -> String {
        let mut links = vpcs.iter().map(|(region, vpc)| {
            format!("<VPC><VPCRegion>{region}</VPCRegion><VPCId>{vpc}</VPCId></VPC>")
        });
        let request = format!(
            "<Name>{name}</Name><CallerReference>{}</CallerReference>{}\
             <HostedZoneConfig><PrivateZone>{}</PrivateZone></HostedZoneConfig>",
            fastrand::u64(..),
            links.next().unwrap_or_default(),
            !vpcs.is_empty()
        );
        let reply = xml::parse(self.route53("hostedzone", "CreateHostedZone", &request).text());
        let id = text(&reply["HostedZone"]["Id"]).replace("/hostedzone/", "");
        for link in links {
            let path = format!("hostedzone/{id}/associatevpc");
            self.route53(&path, "AssociateVPCWithHostedZone", &link);
        }
        for (key, value) in tags {
            let [key, value] = [key, value].map(|text| xml::escape(text));
            let tag =
                format!("<AddTags><Tag><Key>{key}</Key><Value>{value}</Value></Tag></AddTags>");
            self.route53(&format!("tags/hostedzone/{id}"), "ChangeTagsForResource", &tag);
        }
        id
    }

    pub fn record(&self, zone: &str, name: &str, kind: &str, value: &str) {
        let set = format!("<Name>{name}</Name><Type>{kind}</Type>{}", plain_value(value));
        self.add_records(zone, [set]);
    }

    /// Each is the XML inside a `ResourceRecordSet`.
    pub(super) fn add_records(&self, zone: &str, sets: impl IntoIterator<Item = String>) {
        for set in sets {
            let request = format!(
                "<ChangeBatch><Changes><Change><Action>CREATE</Action>\
                 <ResourceRecordSet>{set}</ResourceRecordSet></Change></Changes></ChangeBatch>"
            );
            self.route53(&format!("hostedzone/{zone}/rrset"), "ChangeResourceRecordSets", &request);
        }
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
        let target = match via.split('-').next() {
            Some("nat") => "NatGatewayId",
            Some("i") => "InstanceId",
            _ => "GatewayId",
        };
        self.route_to(table, to, &[(target, via)]);
    }

    pub(super) fn route_to(&self, table: &str, to: &str, target: &[(&str, &str)]) {
        let destination =
            if to.contains(':') { "DestinationIpv6CidrBlock" } else { "DestinationCidrBlock" };
        self.ec2("CreateRoute", &[&[("RouteTableId", table), (destination, to)], target].concat());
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
        let numbered = numbered("Tag", tags).collect_vec();
        let params = numbered.iter().map(|(key, value)| (&**key, *value));
        if !tags.is_empty() {
            self.ec2("CreateTags", &params.chain([("ResourceId.1", id)]).collect_vec());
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

/// Tags as the parameters `LIST.1.Key`, `LIST.1.Value` and so on.
fn numbered<'a>(list: &str, tags: Tags<'a>) -> impl Iterator<Item = (String, &'a str)> {
    (1..).zip(tags).flat_map(move |(n, (key, value))| {
        [(format!("{list}.{n}.Key"), *key), (format!("{list}.{n}.Value"), *value)]
    })
}

/// The part of a record set that gives it one value.
pub(super) fn plain_value(value: &str) -> String {
    let record = format!("<ResourceRecord><Value>{}</Value></ResourceRecord>", xml::escape(value));
    format!("<TTL>60</TTL><ResourceRecords>{record}</ResourceRecords>")
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}
