import js from "@eslint/js";

const asMarkup = "Names are data: set text, never markup.";

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // the type check knows the browser's globals
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({
          property,
          message: asMarkup,
        })),
      ],
    },
  },
];
