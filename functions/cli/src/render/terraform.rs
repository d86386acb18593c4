//! netmend's associations as Terraform code.

use itertools::Itertools;
use netmend_core::id::{Provider, ResourceId, TableId};
use netmend_core::text::{digest, printable};
use netmend_core::views::associations::Association;

use super::names::Names;

const OPENING: &str = "\
# The route table associations that netmend has made, or would make. It needs Terraform 1.5 or later.
# If your code already associates one of these subnets, change that resource and leave this one out.
# Remove a resource from here before you delete the cluster that owns its table, or the deletion fails.
";

/// `remarks` say what the code may lack.
pub fn code(associations: &[Association], names: &Names, remarks: &[String]) -> String {
    let mut blocks = vec![OPENING.to_owned()];
    blocks.extend(remarks.iter().map(|remark| comment(remark)));
    if associations.is_empty() {
        blocks.push(comment("There is none."));
    }
    let has_regions =
        associations.iter().filter_map(|it| it.scope.region.as_ref()).unique().count() > 1;
    for in_scope in associations.chunk_by(|a, b| a.scope == b.scope) {
        let scope = in_scope.iter().map(|it| &it.scope).take(1).join("");
        blocks.push(comment(&format!("The resources below need a provider for {scope}.")));
        blocks.extend(in_scope.iter().map(|it| association(it, names, has_regions)));
    }
    blocks.join("\n")
}

fn association(it: &Association, names: &Names, has_regions: bool) -> String {
    let Association { scope, subnet, present, table } = it;
    let name = names.in_network(subnet);
    let Some(table) = table else {
        return comment(&format!(
            "Subnet {name} needs a table that netmend has yet to make. Run netmend apply, and print this again."
        ));
    };
    // The provider would replace the association, and leave the subnet without routes meanwhile.
    if scope.provider() == Provider::Azure && present.as_ref().is_some_and(|it| it != table) {
        return comment(&format!(
            "Subnet {name} is to change tables, and Terraform would detach it first. Run netmend apply, and print this again."
        ));
    }
    let state = if present.as_ref() == Some(table) { "has" } else { "is to have" };
    let about = comment(&format!("Subnet {name} {state} route table {}.", names.full(&table.0)));
    // Version 5 of the AWS provider has no `region` argument, so it is given only where it is needed.
    let region = scope.region.as_deref().filter(|_| has_regions);
    let (kind, label, [subnet_id, table_id], import) = match scope.provider() {
        Provider::Aws => {
            let at = region.map(|region| format!("@{region}")).unwrap_or_default();
            let import = present.as_ref().map(|present| format!("{subnet}/{present}{at}"));
            (
                "aws_route_table_association",
                slug(subnet.as_str()),
                [subnet.to_string(), table.to_string()],
                import,
            )
        }
        Provider::Azure => {
            // Two resource groups can each have a VNet of one name.
            let label = format!("{}_{:.8}", slug(&subnet.in_parent()), digest(subnet.key()));
            let ids = [subnet_path(subnet), table_path(table)];
            (
                "azurerm_subnet_route_table_association",
                label,
                ids,
                present.as_ref().map(|_| subnet_path(subnet)),
            )
        }
    };
    let region =
        region.map(|region| format!("  region         = {}\n", string(region))).unwrap_or_default();
    let import = import
        .map(|id| format!("\nimport {{\n  to = {kind}.{label}\n  id = {}\n}}\n", string(&id)));
    format!(
        "{about}resource \"{kind}\" \"{label}\" {{\n{region}  subnet_id      = {}\n  route_table_id = {}\n}}\n{}",
        string(&subnet_id),
        string(&table_id),
        import.unwrap_or_default()
    )
}

/// ARM answers in any letter case, and the provider takes only one.
fn network_path(id: &ResourceId) -> String {
    let subscription = id.azure_scope().map(|scope| scope.account.id).unwrap_or_default();
    let group = id.group().map(|group| group.name().to_owned()).unwrap_or_default();
    format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Network")
}

fn subnet_path(id: &ResourceId) -> String {
    let vnet = id.top_level().map(|vnet| vnet.name().to_owned()).unwrap_or_default();
    format!("{}/virtualNetworks/{vnet}/subnets/{id:#}", network_path(id))
}

fn table_path(id: &TableId) -> String {
    format!("{}/routeTables/{id:#}", network_path(id))
}

fn slug(name: &str) -> String {
    let plain =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    format!("netmend_{}", String::from_iter(plain))
}

fn comment(text: &str) -> String {
    format!("# {}\n", printable(text))
}

/// HCL quotes printable text as JSON does, and has templates besides.
fn string(text: &str) -> String {
    serde_json::Value::from(printable(text)).to_string().replace("${", "$${").replace("%{", "%%{")
}
