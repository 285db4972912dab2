"""Calls through Azure's SDK for Python."""

import json
import os
import sys
import time

from azure.core.credentials import AzureNamedKeyCredential
from azure.data.tables import TableClient, UpdateMode

KEYS = 100
VALUE = "x" * 300

account = os.environ["TRESTLE_ACCOUNT_NAME"]
credential = AzureNamedKeyCredential(account, os.environ["TRESTLE_ACCOUNT_KEY"])
table = TableClient(f"{os.environ['TRESTLE_URL']}/{account}", "Bench", credential=credential)


def upsert(key: int) -> None:
    entity = {"PartitionKey": "python", "RowKey": str(key), "Value": VALUE}
    table.upsert_entity(entity, UpdateMode.REPLACE)


def read(key: int) -> None:
    if table.get_entity("python", str(key))["Value"] != VALUE:
        raise RuntimeError(f"{key} lacks what was written to it")


for key in range(KEYS):
    upsert(key)
    read(key)
print("started", flush=True)

call = {"read": read, "upsert": upsert}[sys.argv[1]]
end = time.perf_counter() + float(sys.argv[2])
millis: list[float] = []
while (sent := time.perf_counter()) < end:
    call(len(millis) % KEYS)
    millis.append(1000 * (time.perf_counter() - sent))
print(json.dumps(millis))
