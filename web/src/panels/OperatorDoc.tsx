import type { VNode } from "preact";
import type { Operator, Parameter } from "../contract";
import { Prose } from "../ui/fields";

export function parameterName(parameters: Parameter[] | undefined, slot: number): string {
  const last = parameters?.at(-1);
  if (parameters && last?.option === "variadic" && slot >= parameters.length - 1) {
    return `${last.name} ${slot - parameters.length + 1}`;
  }
  return parameters?.at(slot)?.name ?? String(slot);
}

/** ONNX writes its documentation in Markdown. Paragraphs and code are all that is made of it. */
function Markdown({ text }: { text: string }): VNode {
  const plain = text.replace(/\[([^\]]+)\]\([^)]*\)/g, "$1").replaceAll("**", "");
  const blocks = plain.split("```").flatMap((part, index) => {
    if (index % 2 === 1) return <pre key={index}>{part.replace(/^\w*\n/, "").trimEnd()}</pre>;
    const paragraphs = part.split(/\n\s*\n|\n(?=\s*[*-] )/).filter((paragraph) => paragraph.trim());
    return paragraphs.map((paragraph, line) => (
      <p key={`${index} ${line}`}>
        <Prose text={paragraph} />
      </p>
    ));
  });
  return <>{blocks}</>;
}

export function OperatorDoc({ operator }: { operator: Operator }): VNode {
  const lists = { Inputs: operator.inputs, Attributes: operator.attributes, Outputs: operator.outputs };
  return (
    <div class="doc">
      <h2>
        {operator.name} <span class="quiet">since opset {operator.since}</span>
      </h2>
      <Markdown text={operator.doc} />
      {Object.entries(lists).map(([title, entries]) => (
        <dl key={title}>
          {entries.length > 0 && <h3>{title}</h3>}
          {entries.map(({ name, doc }) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>
                <Markdown text={doc} />
              </dd>
            </div>
          ))}
        </dl>
      ))}
    </div>
  );
}
