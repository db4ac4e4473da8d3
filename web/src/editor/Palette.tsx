// Every operator of the model's opset, to add by name.
import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import type { Operator } from "../contract";
import { matchScore, wordsOf } from "../graph/search";
import { OperatorDoc } from "../panels/OperatorDoc";
import type { Tab } from "../state/tab";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Picker } from "../ui/Picker";
import { addOperator, insertionPoint } from "./actions";

const COMMON = [
  "Conv",
  "Relu",
  "MaxPool",
  "BatchNormalization",
  "Add",
  "GlobalAveragePool",
  "Flatten",
  "Gemm",
  "Softmax",
];

function matching(operators: Operator[], query: string): Operator[] {
  const words = wordsOf(query);
  const scored = operators.flatMap((operator) => {
    const byDoc = matchScore(words, operator.doc.slice(0, 200)) === undefined ? undefined : 100;
    const score = matchScore(words, operator.name) ?? byDoc;
    const rank = COMMON.includes(operator.name) ? COMMON.indexOf(operator.name) : COMMON.length;
    return score === undefined ? [] : { operator, order: score * 100 + rank };
  });
  return scored.sort((a, b) => a.order - b.order).map(({ operator }) => operator);
}

export function Palette({ tab }: { tab: Tab }): VNode {
  const [query, cursor, isBranch] = [useSignal(""), useSignal(0), useSignal(false)];
  const operators = matching(tab.operators.value, query.value);
  const shown = operators.at(cursor.value);
  const tensor = insertionPoint(tab);
  return (
    <Dialog name="Add an operator" kind="palette">
      <Picker
        placeholder="Add an operator"
        query={query}
        cursor={cursor}
        choices={operators.map(({ name, inputs }) => ({
          title: name,
          detail: inputs.map((input) => input.name).join(", "),
        }))}
        onChoose={(index) => {
          closeDialog();
          addOperator(tab, operators[index], isBranch.value);
        }}
      />
      <aside>{shown && <OperatorDoc operator={shown} />}</aside>
      {tensor !== undefined && (
        <footer>
          <span class="name">
            After <code>{tab.model.value?.network.producers.get(tensor)?.name ?? tensor}</code>
          </span>
          <label>
            <input type="checkbox" checked={isBranch.value} onChange={() => (isBranch.value = !isBranch.value)} /> as a
            new branch
          </label>
        </footer>
      )}
    </Dialog>
  );
}
