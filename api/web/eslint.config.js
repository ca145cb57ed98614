import js from "@eslint/js";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc knows which globals a page has and which a worker has.
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "A notification's text is never markup." })),
      ],
    },
  },
];
