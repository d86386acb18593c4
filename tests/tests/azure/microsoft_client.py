"""Drives the ARM test server with Microsoft's own client: pages, both pollers and errors."""

import sys
from typing import cast

from azure.core.credentials import TokenCredential
from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.policies import HeadersPolicy
from azure.mgmt.network import NetworkManagementClient

url, token, subscription, spare_table = sys.argv[1:]


# The client's own policy sends a token only over TLS.
authorization = HeadersPolicy({"Authorization": f"Bearer {token}"})
unused = cast(TokenCredential, object())
client = NetworkManagementClient(
    unused, subscription, base_url=url, authentication_policy=authorization, polling_interval=0
)
print(*sorted(str(vnet.name) for vnet in client.virtual_networks.list_all()))

subnet = client.virtual_networks.get("rg-1", "spoke-1").subnets[1]
subnet.route_table = client.route_tables.get("rg-1", spare_table)
poller = client.subnets.begin_create_or_update("rg-1", "spoke-1", subnet.name, subnet)
poller.wait()
print(poller.status())

try:
    client.route_tables.begin_delete("rg-1", spare_table).wait()
except HttpResponseError as error:
    print(error.error and error.error.code)
client.route_tables.begin_delete("rg-2", spare_table).wait()
