// Who the server answers, and what it gives away. These need no browser.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { modelGn, scratch, serve } from "./harness";

function ask(address: string, method: string, parameters: object, headers: Record<string, string> = {}) {
  const url = new URL(address);
  const options = { method: "POST", headers: { "X-Cutaway-Token": url.searchParams.get("token") ?? "", ...headers } };
  return new Promise<{ status: number | undefined; body: string }>((resolve, reject) => {
    request(new URL(`/api/${method}`, url), options, (response) => {
      text(response).then((body) => resolve({ status: response.statusCode, body }), reject);
    })
      .on("error", reject)
      .end(JSON.stringify(parameters));
  });
}

test("the server needs its token, its own host and its own origin", async (context) => {
  const address = await serve(context);
  const { origin, hostname } = new URL(address);
  const statusWith = async (headers: Record<string, string>) => (await ask(address, "workspace", {}, headers)).status;
  assert.equal(hostname, "127.0.0.1");
  assert.equal(await statusWith({ Origin: origin }), 200);
  assert.equal(await statusWith({ "X-Cutaway-Token": "" }), 403);
  assert.equal(await statusWith({ "X-Cutaway-Token": "0".repeat(32) }), 403);
  assert.equal(await statusWith({ Host: "other.example" }), 403);
  assert.equal(await statusWith({ Origin: "http://other.example" }), 403);
  assert.equal((await fetch(origin)).status, 403);
  assert.notEqual(new URL(await serve(context)).search, new URL(address).search);
});

test("a request beyond the limit is refused, and the next is answered", async (context) => {
  const address = await serve(context);
  const padding = " ".repeat(16 << 20);
  assert.match((await ask(address, "workspace", { padding })).body, /too-large/);
  assert.equal((await ask(address, "workspace", { padding: padding.slice(100) })).status, 200);
});

test("weights stay on the server, a refused edit changes nothing, and no file is replaced unasked", async (context) => {
  const address = await serve(context, modelGn());
  const { body: before } = await ask(address, "document", { document: 1 });
  assert.ok(before.length < readFileSync(modelGn()).length / 100);

  const edits = [
    { do: "remove_node", node: 0 },
    { do: "set_input", name: "input", type: "3x32" },
  ];
  assert.match((await ask(address, "edit", { document: 1, edits })).body, /`3x32` is not a type/);
  assert.equal((await ask(address, "document", { document: 1 })).body, before);

  writeFileSync(join(scratch, "notes.txt"), "mine");
  assert.match((await ask(address, "save", { document: 1, path: "notes.txt" })).body, /file-exists/);
  assert.equal(readFileSync(join(scratch, "notes.txt"), "utf8"), "mine");
});
