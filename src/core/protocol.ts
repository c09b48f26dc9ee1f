// The constants of MCP that Toolwright needs both as a server and as the client of a wrapped one.

/** The codes of JSON-RPC errors. */
export const codes = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  /** The error code for an unknown resource. Used only before protocol version 2026-07-28. */
  resourceNotFound: -32002,
  /** The error code for a missing consent. Used only before protocol version 2026-07-28. */
  consentRequired: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
  /** This code is outside the range that JSON-RPC and MCP reserve. Clients act on the HTTP status. */
  notAdmitted: -31001,
} as const;

/** The reserved keys of `_meta`. */
export const metaKeys = {
  version: "io.modelcontextprotocol/protocolVersion",
  capabilities: "io.modelcontextprotocol/clientCapabilities",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  logLevel: "io.modelcontextprotocol/logLevel",
  serverInfo: "io.modelcontextprotocol/serverInfo",
  subscriptionId: "io.modelcontextprotocol/subscriptionId",
} as const;
