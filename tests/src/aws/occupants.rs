//! Making what shows life in a network without a machine: traffic, EKS clusters, functions, tasks,
//! endpoints and Route 53 Profiles.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use warp::http::Method;

use super::setup::text;
use super::{Place, Tags, xml};

/// What the proxy serves in moto's place.
#[derive(Default)]
pub(super) struct Extras {
    pub profiles: Vec<Profile>,
    pub endpoints: Vec<Endpoint>,
}

pub(super) struct Profile {
    pub account: String,
    pub region: String,
    pub id: String,
    pub zones: Vec<String>,
}

pub(super) struct Endpoint {
    pub id: String,
    pub interface: String,
    pub is_rejected: bool,
}

impl Place {
    /// Records that a gateway took so many packets from inside, so long ago. A regional gateway's
    /// packets have a zone.
    pub fn packets(&self, nat: &str, zone: Option<&str>, count: u32, ago: Duration) {
        let (count, at) = (count.to_string(), format!("{:.0}", Timestamp::now() - ago));
        let mut datum = vec![
            ("MetricName", "PacketsInFromSource"),
            ("Value", &count),
            ("Timestamp", &at),
            ("Dimensions.member.1.Name", "NatGatewayId"),
            ("Dimensions.member.1.Value", nat),
        ];
        datum.extend(zone.iter().flat_map(|zone| {
            [("Dimensions.member.2.Name", "AvailabilityZone"), ("Dimensions.member.2.Value", *zone)]
        }));
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", "PutMetricData"), ("Version", "2010-08-01")])
            .append_pair("Namespace", "AWS/NATGateway")
            .extend_pairs(datum.iter().map(|(key, it)| (format!("MetricData.member.1.{key}"), it)))
            .finish();
        self.send("monitoring", Method::POST, "/", &form);
    }

    /// An EKS cluster with no interface. Returns its ARN.
    pub fn eks(&self, name: &str, subnets: &[&str]) -> String {
        let network = json!({ "subnetIds": subnets });
        let cluster =
            json!({ "name": name, "roleArn": self.role(), "resourcesVpcConfig": network });
        text(&self.rest("eks", Method::POST, "/clusters", &cluster)["cluster"]["arn"])
    }

    /// A function with no interface, on the default security group. Returns its version's ARN.
    pub fn function(&self, name: &str, subnets: &[&str], environment: Tags) -> String {
        const PATH: &str = "/2015-03-31/functions";
        let variables: Value = environment.iter().copied().collect();
        let function = json!({
            "FunctionName": name,
            "Role": self.role(),
            "PackageType": "Image",
            "Code": { "ImageUri": "registry.example.com/synthetic:1" },
            "Environment": { "Variables": variables },
            "VpcConfig": { "SubnetIds": subnets, "SecurityGroupIds": [] },
        });
        self.rest("lambda", Method::POST, PATH, &function);
        let all = self.send("lambda", Method::GET, &format!("{PATH}?FunctionVersion=ALL"), "");
        let all: Value = serde_json::from_str(all.text()).unwrap();
        let made = xml::items(&all["Functions"]).iter().find(|it| it["FunctionName"] == name);
        text(&made.unwrap()["FunctionArn"])
    }

    fn ecs(&self, action: &str, body: &Value) -> Value {
        self.json(&format!("AmazonEC2ContainerServiceV20141113.{action}"), body)
    }

    /// The ARNs of an ECS cluster and a task definition.
    fn ecs_cluster(&self) -> [String; 2] {
        let cluster = self.ecs("CreateCluster", &json!({ "clusterName": "jobs" }));
        let containers = json!([{ "name": "job", "image": "synthetic", "memory": 512 }]);
        let task =
            json!({ "family": "job", "networkMode": "awsvpc", "containerDefinitions": containers });
        let task = self.ecs("RegisterTaskDefinition", &task);
        [&cluster["cluster"]["clusterArn"], &task["taskDefinition"]["taskDefinitionArn"]].map(text)
    }

    /// An ECS service with no task, on its VPC's default security group. Returns its ARN.
    pub fn ecs_service(&self, name: &str, subnets: &[&str]) -> String {
        let [cluster, task] = self.ecs_cluster();
        let subnet = self.ec2("DescribeSubnets", &[("SubnetId.1", subnets[0])]);
        let vpc = text(&subnet["subnetSet"][0]["vpcId"]);
        let filters = [
            ("Filter.1.Name", "vpc-id"),
            ("Filter.1.Value.1", &vpc),
            ("Filter.2.Name", "group-name"),
            ("Filter.2.Value.1", "default"),
        ];
        let groups = self.ec2("DescribeSecurityGroups", &filters);
        let network = json!({
            "subnets": subnets,
            "securityGroups": [groups["securityGroupInfo"][0]["groupId"]],
        });
        let service = json!({
            "cluster": cluster,
            "serviceName": name,
            "taskDefinition": task,
            "desiredCount": 0,
            "networkConfiguration": { "awsvpcConfiguration": network },
        });
        text(&self.ecs("CreateService", &service)["service"]["serviceArn"])
    }

    /// The target by which a schedule or an event rule starts a task.
    fn ecs_target(&self, subnets: &[&str]) -> Value {
        let [cluster, task] = self.ecs_cluster();
        let network = json!({ "awsvpcConfiguration": { "Subnets": subnets } });
        let parameters = json!({ "TaskDefinitionArn": task, "NetworkConfiguration": network });
        json!({ "Arn": cluster, "RoleArn": self.role(), "EcsParameters": parameters })
    }

    pub fn ecs_schedule(&self, name: &str, subnets: &[&str]) {
        let schedule = json!({
            "ScheduleExpression": "rate(90 days)",
            "FlexibleTimeWindow": { "Mode": "OFF" },
            "Target": self.ecs_target(subnets),
        });
        self.rest("scheduler", Method::POST, &format!("/schedules/{name}"), &schedule);
    }

    /// The rule is on a bus of its own, which has the same name.
    pub fn ecs_rule(&self, name: &str, subnets: &[&str]) {
        self.json("AWSEvents.CreateEventBus", &json!({ "Name": name }));
        let pattern = r#"{"source": ["reports"]}"#;
        let rule = json!({ "Name": name, "EventBusName": name, "EventPattern": pattern });
        self.json("AWSEvents.PutRule", &rule);
        let mut target = self.ecs_target(subnets);
        target["Id"] = "task".into();
        let targets = json!({ "Rule": name, "EventBusName": name, "Targets": [target] });
        self.json("AWSEvents.PutTargets", &targets);
    }

    /// Returns the ids of the endpoint and of its interface.
    pub fn endpoint(
        &self,
        vpc: &str,
        subnet: &str,
        service: &str,
        is_rejected: bool,
    ) -> [String; 2] {
        let params = [
            ("VpcId", vpc),
            ("SubnetId.1", subnet),
            ("ServiceName", service),
            ("VpcEndpointType", "Interface"),
        ];
        let made = &self.ec2("CreateVpcEndpoint", &params)["vpcEndpoint"];
        let ids = [&made["vpcEndpointId"], &made["networkInterfaceIdSet"][0]].map(text);
        let [id, interface] = ids.clone();
        self.world.extras().endpoints.push(Endpoint { id, interface, is_rejected });
        ids
    }

    pub fn profile(&self, zones: &[&str]) -> String {
        let id = format!("rp-{:016x}", fastrand::u64(..));
        self.world.extras().profiles.push(Profile {
            account: self.account.clone(),
            region: self.region.clone(),
            id: id.clone(),
            zones: zones.iter().map(|&zone| zone.into()).collect(),
        });
        id
    }

    /// The ARN of a new role, which moto wants of a function.
    fn role(&self) -> String {
        let form = format!(
            "Action=CreateRole&Version=2010-05-08&RoleName=r{}&AssumeRolePolicyDocument=%7B%7D",
            fastrand::u64(..)
        );
        let made = xml::parse(self.send("iam", Method::POST, "/", &form).text());
        text(&made["CreateRoleResult"]["Role"]["Arn"])
    }

    fn rest(&self, service: &str, method: Method, path: &str, body: &Value) -> Value {
        serde_json::from_str(self.send(service, method, path, &body.to_string()).text()).unwrap()
    }
}
