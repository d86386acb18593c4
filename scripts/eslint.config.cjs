const globals = { document: "readonly", window: "readonly" };

module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "script", globals } },
];
