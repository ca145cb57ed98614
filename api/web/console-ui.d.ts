// The shapes that the console's own modules share.

declare namespace Ui {
  type Child = Node | string | number | false | null | undefined | Child[];
  type Attributes = { [name: string]: string | number | boolean | null | undefined | ((event: any) => unknown) };

  /** The element that `tag.class.class` names. */
  type ElementOf<S> = S extends `${infer Tag}.${string}`
    ? ElementOf<Tag>
    : S extends keyof HTMLElementTagNameMap
      ? HTMLElementTagNameMap[S]
      : never;

  interface Place {
    /** The path's second part, as in `#/users/NAME`. */
    name: string;
    query: URLSearchParams;
    /** Aborted when the page is left or drawn again. */
    signal: AbortSignal;
  }

  type Page = (place: Place) => Promise<Child>;

  /** A heading, the cell for an item, and a class for both. */
  type Column<T> = [string, (item: T) => Child, string?];

  interface Control {
    element: HTMLElement;
    /** Sets its members of the request; `undefined` for those left empty. */
    write(into: Api.Json): void;
    /** Shows the message if the path is its own. */
    blame(path: string, message: string): boolean;
  }

  /** Makes a control that starts from these values. */
  type Field = (values: Api.Json) => Control;

  /** Values with their labels. */
  type Options = [string, string][];

  interface Series {
    label: string;
    /** The class that colours it. */
    tone: string;
    /** `null` where nothing was measured. */
    values: (number | null)[];
  }
}

interface JSON {
  rawJSON?(text: string): unknown;
  parse(text: string, reviver: (key: string, value: unknown, context?: { source: string }) => unknown): any;
}
