// Answers come from the local server or, in an exported page, from the page itself.
import type { Diagnostic, Methods, Recording } from "./contract";

export class Refusal extends Error {
  constructor(
    message: string,
    readonly help: string[] = [],
    readonly code = "",
  ) {
    super(message);
  }
}

const recorded = document.getElementById("recording")?.textContent;
const recording = recorded ? (JSON.parse(recorded) as Recording) : undefined;

export const isLive = recording === undefined;

async function post(route: string, body: BodyInit): Promise<unknown> {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const headers = { "X-Cutaway-Token": token, "Content-Type": "application/octet-stream" };
  const response = await fetch(route, { method: "POST", headers, body }).catch(() => {
    throw new Refusal("the server does not answer", ["start `cutaway view` again, and open the address it prints"]);
  });
  if (response.ok) return response.json();
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Refusal(await response.text());
  const { diagnostics } = (await response.json()) as { diagnostics: Diagnostic[] };
  const fault = diagnostics.find(({ severity }) => severity === "error") ?? diagnostics[0];
  // A dropped file is the user's by its name, not by where the server put its copy.
  throw new Refusal(fault.message.replace(/`[^`]*\/\.\d+\//g, "`"), [...fault.notes, ...fault.help], fault.code);
}

export async function call<M extends keyof Methods>(method: M, parameters: Methods[M][0]): Promise<Methods[M][1]> {
  if (!recording) return (await post(`/api/${method}`, JSON.stringify(parameters))) as Methods[M][1];
  const wanted = Object.entries(parameters);
  const answer = recording.answers.find(
    (candidate) => candidate.method === method && wanted.every(([key, value]) => candidate.parameters[key] === value),
  );
  if (!answer) throw new Refusal("an exported page does not hold this", ["open the files with `cutaway view`"]);
  return answer.result as Methods[M][1];
}

export async function upload(file: File): Promise<number> {
  return (await post(`/upload?name=${encodeURIComponent(file.name)}`, file)) as number;
}
