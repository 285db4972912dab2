// Calls through Azure's SDK for JavaScript, in the version that the tests use.

import { createRequire } from "node:module";

const require = createRequire(new URL("../../tests/sdk/js/", import.meta.url));
const { AzureNamedKeyCredential, TableClient } = require("@azure/data-tables");

const KEYS = 100;
const VALUE = "x".repeat(300);

const { TRESTLE_URL: url, TRESTLE_ACCOUNT_NAME: account, TRESTLE_ACCOUNT_KEY: secret } = process.env;
const credential = new AzureNamedKeyCredential(account, secret);
const table = new TableClient(`${url}/${account}`, "Bench", credential, { allowInsecureConnection: true });

const calls = {
  upsert: (key) => table.upsertEntity({ partitionKey: "js", rowKey: `${key}`, Value: VALUE }, "Replace"),
  async read(key) {
    const entity = await table.getEntity("js", `${key}`);
    if (entity.Value !== VALUE) throw new Error(`${key} lacks what was written to it`);
  },
};

for (let key = 0; key < KEYS; key++) {
  await calls.upsert(key);
  await calls.read(key);
}
console.log("started");

const [work, seconds] = process.argv.slice(2);
const end = performance.now() + 1000 * seconds;
const millis = [];
for (let sent; (sent = performance.now()) < end; ) {
  await calls[work](millis.length % KEYS);
  millis.push(performance.now() - sent);
}
console.log(JSON.stringify(millis));
