/** An operator's actions. Their dialog lies outside the views, so that no new answer takes away what was typed. */

import { type ComponentChildren, createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Action } from "../../core/admin/views/answers.ts";
import { sentence } from "../format.ts";
import { Server } from "./frame.tsx";

export interface Proposal {
  readonly title: ComponentChildren;
  readonly consequence: string;
  readonly verb: string;
  /** What is there to edit, if anything. */
  readonly text?: string;
  readonly action: (edited: string) => Action;
}

interface Outcome {
  readonly isDone: boolean;
  readonly text: string;
}

const Propose = createContext<(proposal: Proposal) => void>(() => {});

export function useMayAct(): boolean {
  return useContext(Server).answer?.visitor?.mayAct === true;
}

export function ActionButton({ proposal, children }: { proposal: Proposal; children: string }) {
  const propose = useContext(Propose);
  if (!useMayAct()) return null;
  return (
    <button type="button" class="small" onClick={() => propose(proposal)}>
      {children}
    </button>
  );
}

export function Actions({ children }: { children: ComponentChildren }) {
  const [proposal, setProposal] = useState<Proposal>();
  return (
    <Propose.Provider value={setProposal}>
      {children}
      {proposal && <Confirmation proposal={proposal} onClose={() => setProposal(undefined)} />}
    </Propose.Provider>
  );
}

function Confirmation({ proposal, onClose }: { proposal: Proposal; onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const name = useContext(Server).answer?.visitor?.name;
  const [text, setText] = useState(proposal.text ?? "");
  const [isBusy, setBusy] = useState(false);
  const [outcome, setOutcome] = useState<Outcome>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const confirm = async (): Promise<void> => {
    setBusy(true);
    setOutcome(await send(proposal.action(text)));
    setBusy(false);
  };
  return (
    <dialog
      ref={dialog}
      aria-labelledby="proposal"
      onClose={onClose}
      onCancel={(event) => isBusy && event.preventDefault()}
    >
      <div class="stack">
        <h2 id="proposal">{proposal.title}</h2>
        {!outcome?.isDone && <p>{`${proposal.consequence} You act as ${name}.`}</p>}
        {proposal.text !== undefined && !outcome?.isDone && (
          <textarea
            aria-label="Data"
            rows={14}
            spellcheck={false}
            value={text}
            onInput={({ currentTarget }) => setText(currentTarget.value)}
          />
        )}
        {outcome && (
          <p role="status" class={outcome.isDone ? undefined : "trouble"}>
            {sentence(outcome.text)}
          </p>
        )}
        <div class="buttons">
          <button type="button" disabled={isBusy} onClick={() => dialog.current?.close()}>
            {outcome ? "Close" : "Cancel"}
          </button>
          {!outcome?.isDone && (
            <button type="button" class="grave" disabled={isBusy || text === proposal.text} onClick={confirm}>
              {isBusy ? "Working…" : proposal.verb}
            </button>
          )}
        </div>
      </div>
    </dialog>
  );
}

async function send(action: Action): Promise<Outcome> {
  try {
    const response = await fetch("dashboard/act", { method: "POST", body: JSON.stringify(action) });
    return { isDone: response.ok, text: (await response.text()).trim() };
  } catch {
    return { isDone: false, text: "No answer came, so it may or may not have been done" };
  }
}
