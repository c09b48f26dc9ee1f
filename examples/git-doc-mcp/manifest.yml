# A git-doc-mcp manifest that needs no network. examples/manifest has one that fetches, with a secret.
schemaVersion: "1.0"
name: wordcount
version: 1.0.0

tools:
  - name: count_words
    description: Count the words of a text
    inputSchema:
      type: object
      properties:
        text: { type: string, description: The text }
      required: [text]
    action: ./actions/count_words.v1.js
    actionHash: "sha256:69a6c3ae83ef664a59425ffb3c080953b3423d8e14b5947eb92a32b656b55cc3"
    annotations: { readOnlyHint: true }
