# Two accounts: every subscription's topic may write to `events`, and so it holds nothing that
# netmend runs or trusts.
resource "azurerm_storage_account" "this" {
  #checkov:skip=CKV_AZURE_33:Classic queue logging is set through shared keys, which are off.
  #checkov:skip=CKV_AZURE_43:The name is valid; checkov cannot work out the hash in it.
  #checkov:skip=CKV_AZURE_59:The app must not depend on the networks that it repairs. Every request needs an Entra token.
  #checkov:skip=CKV_AZURE_206:A lost ledger restarts grace periods, which errs on the side of keeping things.
  #checkov:skip=CKV2_AZURE_1:It holds resource ids and routes, no secrets; Microsoft's keys encrypt it.
  #checkov:skip=CKV2_AZURE_33:The app must not depend on the networks that it repairs.
  for_each = toset(["app", "events"])

  name                            = "${substr(replace(var.name, "-", ""), 0, 10)}${each.key}${local.suffix}"
  resource_group_name             = azurerm_resource_group.this.name
  location                        = var.location
  account_tier                    = "Standard"
  account_replication_type        = "LRS"
  min_tls_version                 = "TLS1_2"
  shared_access_key_enabled       = false
  default_to_oauth_authentication = true
  local_user_enabled              = false
  allow_nested_items_to_be_public = false
  tags                            = var.tags

  blob_properties {
    versioning_enabled = true

    delete_retention_policy {
      days = 7
    }

    container_delete_retention_policy {
      days = 7
    }
  }
}

resource "azurerm_storage_management_policy" "this" {
  for_each = azurerm_storage_account.this

  storage_account_id = each.value.id

  rule {
    name    = "expire"
    enabled = true

    filters {
      blob_types = ["blockBlob"]
    }

    actions {
      # Dead letters name people and their addresses.
      dynamic "base_blob" {
        for_each = each.key == "events" ? [14] : []

        content {
          delete_after_days_since_modification_greater_than = base_blob.value
        }
      }

      version {
        delete_after_days_since_creation = 30
      }
    }
  }
}

resource "azurerm_storage_container" "this" {
  #checkov:skip=CKV2_AZURE_21:Read logging is yours to add with a diagnostic setting; the classic kind needs a shared key.
  for_each = { package = "app", ledger = "app", dead-letters = "events" }

  name                  = each.key
  storage_account_id    = azurerm_storage_account.this[each.value].id
  container_access_type = "private"
}

# The package's function.json files name the first; the host moves a message to the second after
# five failures.
resource "azurerm_storage_queue" "this" {
  for_each = toset(["netmend-work", "netmend-work-poison"])

  name               = each.key
  storage_account_id = azurerm_storage_account.this["app"].id
}

resource "azurerm_role_assignment" "operator" {
  for_each = {
    for pair in setproduct(var.operator_ids, ["ledger", "dead-letters"]) :
    join("/", pair) => { id = pair[0], container = pair[1] }
  }

  principal_id         = each.value.id
  scope                = azurerm_storage_container.this[each.value.container].id
  role_definition_name = "Storage Blob Data Contributor"
}
