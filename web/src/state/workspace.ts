// The open documents, and what the page as a whole shows.
import { batch, computed, signal } from "@preact/signals";
import { call, Refusal, upload } from "../backend";
import { type Comparison, type Document, VERSION } from "../contract";
import type { Pane } from "./pane";
import { Tab } from "./tab";

export interface Compared extends Comparison {
  a: Pane;
  b: Pane;
}

export type DrawerName = "problems" | "layers" | "timeline" | "roofline" | "latency" | "advice" | "differences";
export type DialogName = "search" | "palette" | "run" | "save" | "keys" | "opset";

export const tabs = signal<Tab[]>([]);
export const current = signal<Tab | undefined>(undefined);
export const compared = signal<Compared | undefined>(undefined);
export const targets = signal<string[]>([]);
export const drawer = signal<DrawerName | undefined>(undefined);
export const dialog = signal<DialogName | undefined>(undefined);
export const notice = signal<{ message: string; help: string[]; isError: boolean } | undefined>(undefined);
export const pending = signal(0);

export const shownPanes = computed(() => {
  const comparison = compared.value;
  return comparison ? [comparison.a, comparison.b] : (current.value?.shownPanes.value ?? []);
});

export function inform(message: string, help: string[] = []): void {
  notice.value = { message, help, isError: false };
}

/** Starts what the user asked for. A failure is shown, never lost. */
export function attempt(action: () => Promise<unknown>): void {
  pending.value = pending.peek() + 1;
  action()
    .catch((error: unknown) => {
      const message = error instanceof Error ? error.message : String(error);
      notice.value = { message, help: error instanceof Refusal ? error.help : [], isError: true };
    })
    .finally(() => pending.value--);
}

function usefulDrawer({ diagnostics, report }: Document): DrawerName | undefined {
  if (diagnostics.some(({ severity }) => severity === "error")) return "problems";
  if (report?.layers.some(({ ms }) => ms !== null)) return "layers";
  return report?.layers.length === 0 && report.samples_ms.length > 0 ? "latency" : undefined;
}

export function show(tab: Tab | undefined): void {
  batch(() => {
    compared.value = undefined;
    current.value = tab;
    drawer.value = tab && usefulDrawer(tab.document.value);
  });
}

/** Takes a document from the server, new or changed. */
export function receive(document: Document): Tab {
  const tab = tabs.value.find(({ id }) => id === document.id) ?? new Tab(document);
  batch(() => {
    tab.document.value = document;
    if (!tabs.value.includes(tab)) tabs.value = [...tabs.value, tab];
  });
  attempt(() => tab.loadOperators());
  return tab;
}

export async function load(): Promise<void> {
  const workspace = await call("workspace", {});
  if (workspace.version !== VERSION) throw new Refusal("this page is of another release", ["reload it"]);
  targets.value = workspace.targets;
  workspace.documents.forEach(receive);
}

export async function createModel(): Promise<void> {
  show(receive(await call("create", {})));
}

/** Files that complete the current document, such as a report's model, join it. */
export async function openFiles(files: File[]): Promise<void> {
  const uploads = await Promise.all(files.map(upload));
  const opened = await call("open", { uploads, beside: current.value?.id ?? null });
  show(opened.map(receive).at(0) ?? current.value);
}

export async function close(tab: Tab): Promise<void> {
  const { title, unsaved } = tab.document.value;
  if (unsaved && !confirm(`${title} has unsaved edits. Close it and lose them?`)) return;
  await call("close", { document: tab.id });
  tabs.value = tabs.value.filter((other) => other !== tab);
  show(current.value === tab ? tabs.value.at(-1) : current.value);
}

export function canCompare(a: Tab, b: Tab): boolean {
  const [first, second] = [a.document.value, b.document.value];
  return a !== b && Boolean((first.report && second.report) ?? (first.model && second.model));
}

export async function compare(a: Tab, b: Tab): Promise<void> {
  const comparison = await call("compare", { a: a.id, b: b.id });
  batch(() => {
    current.value = a;
    compared.value = { ...comparison, a: a.panes[comparison.of], b: b.panes[comparison.of] };
    drawer.value = "differences";
  });
}
