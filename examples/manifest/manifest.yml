schemaVersion: "1.0"
name: releases
version: 1.0.0

secrets:
  - name: GITHUB_TOKEN
    description: For private repositories
    scope: https://api.github.com/repos/*

tools:
  - name: latest_release
    description: The newest release of a GitHub repository
    inputSchema:
      type: object
      properties:
        repository: { type: string, pattern: '^[\w-]+/[\w.-]+$', description: As owner/name }
        locale: { type: string, default: en-GB, description: For the date }
      required: [repository]
    action: ./actions/latest_release.v1.js
    actionHash: "sha256:e5e0d9269faff45f98593845ae30c188b251eb2943ac6750345009f32ab1d4e0"
    annotations: { readOnlyHint: true, openWorldHint: true }
