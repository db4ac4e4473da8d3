// Starts the real program and a real Chromium. The runner sets CUTAWAY_SOURCE_DIR.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, test, type TestContext } from "node:test";
import { type Browser, chromium, type Page } from "playwright-core";

const ROOT = process.env.CUTAWAY_SOURCE_DIR ?? "";
const PROGRAM = join(ROOT, "build/bin/cutaway");
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-domain-reliability",
];

export const scratch = mkdtempSync(join(tmpdir(), "cutaway-test-"));
const environment = { ...process.env, CUTAWAY_CACHE_DIR: join(scratch, "cache") };

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
  .find(existsSync);
let browser: Promise<Browser> | undefined;

after(async () => {
  await (await browser)?.close();
  rmSync(scratch, { recursive: true });
});

export const sample = (path: string): string => join(ROOT, "../shared/samples", path);

export const cutaway = (...words: string[]): string =>
  execFileSync(PROGRAM, words, { cwd: scratch, env: environment, encoding: "utf8" });

/** Runs Python that has `onnx`, and the project's own helpers, in the scratch folder. */
export function python(code: string): string {
  const options = { cwd: scratch, env: { ...environment, PYTHONPATH: ROOT }, encoding: "utf8" } as const;
  return execFileSync(
    join(ROOT, "dev"),
    ["python", "-c", `import onnx\nfrom tests.support.models import *\n${code}`],
    options,
  );
}

export function modelGn(): string {
  const path = join(scratch, "model_gn.onnx");
  if (!existsSync(path)) python("from examples.model_gn import model_gn\nonnx.save(model_gn(), 'model_gn.onnx')");
  return path;
}

export async function serve(context: TestContext, ...files: string[]): Promise<string> {
  const server = spawn(PROGRAM, ["view", "--no-browser", ...files], { cwd: scratch, env: environment });
  const ended = once(server, "exit");
  context.after(async () => {
    server.kill();
    await ended;
  });
  const [line] = (await once(createInterface(server.stderr), "line")) as string[];
  return /http:\S+/.exec(line)?.[0] ?? assert.fail(line);
}

/** The test fails if the page throws, breaks its content policy, or asks any other server for anything. */
export function pageTest(
  name: string,
  needs: { sample?: string; slow?: boolean },
  body: (page: Page, context: TestContext) => Promise<void>,
): void {
  if (needs.slow && !process.env.CUTAWAY_LONG_TESTS) return;
  const lacksSample = needs.sample !== undefined && !existsSync(sample(needs.sample));
  const skip = executablePath ? lacksSample && "../shared/samples is absent" : "there is no chromium on PATH";
  test(name, { skip, timeout: 180_000 }, async (context) => {
    browser ??= chromium.launch({ executablePath, args: QUIET });
    const page = await (await browser).newPage({ viewport: { width: 1440, height: 900 } });
    page.setDefaultTimeout(20_000);
    context.after(() => page.close());
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on(
      "request",
      (request) => /^(http:\/\/127\.0\.0\.1:|file:|blob:|data:)/.test(request.url()) || faults.push(request.url()),
    );
    await body(page, context);
    assert.deepEqual(faults, []);
  });
}

export const box = (page: Page, id: string) => page.locator(`.drawing [data-id=${JSON.stringify(id)}]`);
export const details = (page: Page) => page.getByRole("complementary", { name: "Details" });
export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });

export async function find(page: Page, query: string): Promise<void> {
  await button(page, "Find").click();
  await page.getByPlaceholder("Find a node").fill(query);
  await page.keyboard.press("Enter");
}

export async function drop(page: Page, ...files: string[]): Promise<void> {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Open files").first().click()]);
  await chooser.setFiles(files);
}
