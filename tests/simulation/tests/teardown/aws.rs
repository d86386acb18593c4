//! The cases for AWS.

use crate::case::{Case, Obstacle};

pub const NETWORK: &str = r#"
    [aws]
    vpc.home = { range = "10.0.0.0/16", routes = ["0.0.0.0/0 via nat-gw"], owner = "kubernetes dead" }
    vpc.corp = { range = "10.1.0.0/16" }
    subnet.public = { vpc = "vpc-home", range = "10.0.0.0/24", owner = "kubernetes dead" }
    subnet.a = { vpc = "vpc-home", range = "10.0.1.0/24", table = "rtb-private", owner = "kubernetes dead" }
    subnet.b = { vpc = "vpc-home", range = "10.0.2.0/24", table = "rtb-private", owner = "kubernetes dead" }
    subnet.guest = { vpc = "vpc-home", range = "10.0.9.0/24" }
    rtb.private = { vpc = "vpc-home", routes = ["0.0.0.0/0 via nat-gw", "64:ff9b::/96 via nat-gw"], owner = "kubernetes dead" }
    rtb.guest = { vpc = "vpc-home" }
    eipalloc.gw = { owner = "kubernetes dead" }
    nat.gw = { vpc = "vpc-home", subnet = "subnet-public", address = "eipalloc-gw", owner = "kubernetes dead" }
    sg.default = { vpc = "vpc-home" }
    sg.nodes = { vpc = "vpc-home", owner = "kubernetes dead" }
    sg.control-plane = { vpc = "vpc-home", tags."aws:eks:cluster-name" = "dead" }
    sg.ingress = { vpc = "vpc-home", tags."elbv2.k8s.aws/cluster" = "dead" }
    eni.leaked = { vpc = "vpc-home", available = true, owner = "vpc-cni dead" }
    i.unrelated = { vpc = "vpc-corp", owner = "kubernetes other" }

    [aws.zone.ZHOME]
    name = "home.example.com"
    vpc = "vpc-home"
    owner = "kubernetes dead"
    records = ["api A alias", "api-int A", '\052.apps A alias', "shop A alias", "cname-shop TXT of dead", "blog AAAA", "aaaa-blog TXT of dead"]
"#;

const IN_THE_VPC: &[Obstacle] = &[
    // A stopped instance is listed like a running one.
    (
        r#"aws.i.node = { vpc = "vpc-home", owner = "kubernetes dead" }"#,
        "delete i-node",
        "i-node exists",
    ),
    // A cluster that is still being created has its control plane before it has nodes.
    (
        r#"aws.eni.eks = { vpc = "vpc-home", tags."eks:cluster-name" = "dead" }"#,
        "unplug eni-eks",
        "eni-eks exists",
    ),
    (r#"aws.asg.own = { owner = "kubernetes dead" }"#, "delete asg-own", "asg-own can wake"),
    (r#"aws.asg.bare = { subnets = ["subnet-guest"] }"#, "delete asg-bare", "asg-bare can wake"),
    (r#"aws.i.jump = { vpc = "vpc-home" }"#, "delete i-jump", "Machine i-jump"),
    (r#"aws.i.blog = { vpc = "vpc-home", owner = "kubernetes blog" }"#, "delete i-blog", "i-blog"),
    (
        "tag subnet-guest kubernetes.io/cluster/blog shared",
        "untag subnet-guest kubernetes.io/cluster/blog",
        "Cluster blog has its tag on subnet-guest",
    ),
    (
        "tag subnet-guest kubernetes.io/cluster/other owned",
        "untag subnet-guest kubernetes.io/cluster/other",
        "Cluster other has its tag on subnet-guest",
    ),
    (
        r#"aws.nat.other = { vpc = "vpc-home", subnet = "subnet-guest", owner = "kubernetes other" }"#,
        "untag nat-other kubernetes.io/cluster/other",
        "Cluster other has its tag on nat-other",
    ),
    (
        r#"aws.sg.blog = { vpc = "vpc-home", owner = "kubernetes blog" }"#,
        "delete sg-blog",
        "sg-blog",
    ),
    (
        r#"aws.sg.lent = { vpc = "vpc-home", owner = "kubernetes dead shared" }"#,
        "delete sg-lent",
        "sg-lent",
    ),
    (
        r#"aws.function.report = { subnets = ["subnet-guest"] }"#,
        "delete function-report",
        "Lambda function report is set up to run there",
    ),
    (
        r#"aws.task.web = { subnets = ["subnet-guest"] }"#,
        "delete task-web",
        "The ECS task of service web is set up to run there",
    ),
    (r#"aws.eks.dead = { subnets = ["subnet-a"] }"#, "delete eks-dead", "EKS lists cluster dead"),
    (r#"aws.eks.DEAD = {}"#, "delete eks-DEAD", "EKS lists cluster DEAD"),
    (r#"aws.eks.blog = { subnets = ["subnet-guest"] }"#, "delete eks-blog", "EKS cluster blog"),
    (
        r#"aws.eni.guest = { vpc = "vpc-home", account = "222222222222", available = true }"#,
        "delete eni-guest",
        "account 222222222222 has interface eni-guest",
    ),
    (r#"aws.sg.function = { vpc = "vpc-home" }"#, "delete sg-function", "sg-function"),
    (
        r#"aws.eni.idle = { vpc = "vpc-home", available = true, special = "lambda" }"#,
        "delete eni-idle",
        "eni-idle",
    ),
    (
        r#"aws.eni.lb = { vpc = "vpc-home", managed = true, description = "ELB net/ingress/50dc6c49" }"#,
        "unplug eni-lb",
        "Load balancer ",
    ),
    (
        r#"aws.eni.lb = { vpc = "vpc-home", description = "ELB x'$(reboot)" }"#,
        "unplug eni-lb",
        "Interface eni-lb is still in use",
    ),
    (
        r#"aws.eni.ecr = { vpc = "vpc-home", managed = true, description = "VPC Endpoint Interface vpce-1" }"#,
        "unplug eni-ecr",
        "Endpoint vpce-1",
    ),
    (
        r#"aws.eni.tgw = { vpc = "vpc-home", managed = true, description = "Network Interface for Transit Gateway Attachment tgw-attach-1" }"#,
        "unplug eni-tgw",
        "attachment tgw-attach-1",
    ),
    (
        r#"aws.eni.db = { vpc = "vpc-home", managed = true }"#,
        "unplug eni-db",
        "describe-network-interfaces",
    ),
];

pub const NAT: Case = Case {
    network: NETWORK,
    name: "nat-gw",
    keyword: "nat",
    gateway: "nat-gw",
    parent: "vpc-home",
    owner_key: "kubernetes.io/cluster/",
    references: 3,
    obstacles: &[
        IN_THE_VPC,
        &[
            (
                "route rtb-guest 10.9.0.0/16 via nat-gw",
                "unroute rtb-guest 10.9.0.0/16",
                "aws ec2 delete-route --region eu-west-3 --route-table-id rtb-guest",
            ),
            (
                "tag rtb-private kubernetes.io/cluster/dead shared",
                "tag rtb-private kubernetes.io/cluster/dead owned",
                "rtb-private is not the cluster's",
            ),
            (
                "untag vpc-home kubernetes.io/cluster/dead",
                "tag vpc-home kubernetes.io/cluster/dead owned",
                "rtb-home-main is not the cluster's",
            ),
        ],
    ],
    stirs: r#"aws.sg.new = { vpc = "vpc-home", owner = "kubernetes dead" }"#,
    puts_back: "route rtb-home-main 0.0.0.0/0 via nat-gw",
    makes_again: r#"aws.nat.gw2 = { vpc = "vpc-home", subnet = "subnet-public", owner = "kubernetes dead" }; route rtb-private 0.0.0.0/0 via nat-gw2"#,
};

pub const TABLE: Case = Case {
    name: "rtb-private",
    keyword: "route-table",
    references: 2,
    obstacles: &[
        IN_THE_VPC,
        &[
            ("attach subnet-guest rtb-private", "detach subnet-guest", "disassociate-route-table"),
            (
                "tag subnet-b kubernetes.io/cluster/dead shared",
                "tag subnet-b kubernetes.io/cluster/dead owned",
                "subnet-b uses it, and is not the cluster's",
            ),
            (
                "tag subnet-a netmend-associate dead",
                "untag subnet-a netmend-associate",
                "asks netmend",
            ),
            (
                r#"aws.nat.regional = { vpc = "vpc-home", table = "rtb-private" }"#,
                "delete nat-regional",
                "regional NAT gateway",
            ),
        ],
    ],
    puts_back: "attach subnet-a rtb-private",
    makes_again: r#"aws.rtb.private2 = { vpc = "vpc-home", owner = "kubernetes dead" }; attach subnet-a rtb-private2"#,
    ..NAT
};

pub const ZONE: Case = Case {
    name: "ZHOME",
    keyword: "dns",
    references: 1,
    obstacles: &[
        IN_THE_VPC,
        &[
            // A zone is in no VPC, so it may serve any cluster of its name.
            (
                r#"aws.i.far = { vpc = "vpc-corp", owner = "kubernetes DEAD" }"#,
                "delete i-far",
                "i-far exists",
            ),
            (r#"aws.rp.corp = { zones = ["ZHOME"] }"#, "delete rp-corp", "Profile rp-corp has it"),
            ("record ZHOME db A", "unrecord ZHOME db A", "change-resource-record-sets"),
            ("record ZHOME api MX", "unrecord ZHOME api MX", "Record MX api"),
            ("record ZHOME eu NS", "unrecord ZHOME eu NS", "Record NS eu"),
            ("record ZHOME api.eu A", "unrecord ZHOME api.eu A", "Record A api.eu"),
            (
                "record ZHOME api AAAA weighted",
                "unrecord ZHOME api AAAA weighted",
                "Record AAAA api",
            ),
            // Its marker is for another type.
            ("record ZHOME blog A", "unrecord ZHOME blog A", "Record A blog"),
            (
                "record ZHOME wiki A; record ZHOME a-wiki TXT of dead-2",
                "unrecord ZHOME wiki A; unrecord ZHOME a-wiki TXT of dead-2",
                "Record A wiki",
            ),
            (
                "tag vpc-home kubernetes.io/cluster/dead shared",
                "tag vpc-home kubernetes.io/cluster/dead owned",
                "Its link to vpc-home is not",
            ),
        ],
    ],
    puts_back: "record ZHOME api A alias",
    makes_again: r#"aws.zone.ZHOME2 = { name = "home.example.com", vpc = "vpc-home", records = ["api A"], owner = "kubernetes dead" }"#,
    ..NAT
};
