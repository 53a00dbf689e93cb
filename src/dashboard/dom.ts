/**
 * The part of the browser that the dashboard uses. TypeScript's DOM library would lend its globals to the server's
 * code too, and these declarations offer no way to write markup.
 */

export interface Element {
  value: string;
  hidden: boolean;
  setAttribute(name: string, value: string): void;
  append(...children: (Element | string)[]): void;
  replaceChildren(...children: (Element | string)[]): void;
  addEventListener(type: string, listener: () => void): void;
}

interface Browser {
  readonly document: {
    title: string;
    readonly hidden: boolean;
    getElementById(id: string): Element;
    createElement(tag: string): Element;
    createElementNS(namespace: string, tag: string): Element;
  };
  readonly location: { hash: string };
  addEventListener(type: "hashchange", listener: () => void): void;
}

export const browser = globalThis as unknown as Browser;

export type Child = Element | string | false | undefined;
type Attributes = Readonly<Record<string, string | number>>;

/** `td.number` is a cell of the class "number". A string among the children is always text. */
export function element(selector: string, ...children: Child[]): Element {
  const [tag = "", ...classes] = selector.split(".");
  return filled(browser.document.createElement(tag), classes.length > 0 ? { class: classes.join(" ") } : {}, children);
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): Element {
  return filled(browser.document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function filled(target: Element, attributes: Attributes, children: readonly Child[] = []): Element {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, String(value));
  target.append(...present(children));
  return target;
}

export function show(id: string, ...children: Child[]): void {
  byId(id).replaceChildren(...present(children));
}

export function byId(id: string): Element {
  return browser.document.getElementById(id);
}

function present(children: readonly Child[]): (Element | string)[] {
  return children.filter((child) => child !== false && child !== undefined);
}
