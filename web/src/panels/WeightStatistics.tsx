// The server reads the weight, and sends only this summary.
import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { call } from "../backend";
import type { Statistics } from "../contract";
import type { Tab } from "../state/tab";
import { Histogram } from "../ui/Histogram";
import { Facts, Section } from "../ui/fields";
import { figure, percent } from "../ui/format";

export function WeightStatistics({ tab, weight }: { tab: Tab; weight: string }): VNode {
  const answer = useSignal<Statistics | Error | undefined>(undefined);
  const { model } = tab.document.value;
  useEffect(() => {
    let isWanted = true;
    const take = (value: Statistics | Error): void => {
      if (isWanted) answer.value = value;
    };
    call("statistics", { document: tab.id, weight }).then(take, take);
    return () => {
      isWanted = false;
    };
  }, [tab, weight, model]);

  const statistics = answer.value;
  return (
    <Section title={weight}>
      {statistics instanceof Error && <p class="fault">{statistics.message}</p>}
      {statistics && !(statistics instanceof Error) && (
        <>
          {statistics.min < statistics.max && (
            <Histogram
              counts={statistics.histogram}
              low={statistics.min}
              high={statistics.max}
              format={(value) => figure(value, 3)}
            />
          )}
          <Facts
            rows={[
              ["elements", statistics.count.toLocaleString("en")],
              ["mean", `${figure(statistics.mean, 3)} ± ${figure(statistics.deviation, 3)}`],
              ["zeros", statistics.zeros > 0 && percent(statistics.zeros / statistics.count)],
              ["not finite", statistics.not_finite > 0 && statistics.not_finite.toLocaleString("en")],
            ]}
          />
        </>
      )}
    </Section>
  );
}
