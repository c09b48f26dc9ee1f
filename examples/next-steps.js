// `npm start` prints this before it serves examples/notes.
console.log(`Once the server is up, try these in another terminal:

  node dist/cli/main.js list http://127.0.0.1:62770/mcp
  node dist/cli/main.js call notes_write title=Hello text=Hi --from http://127.0.0.1:62770/mcp

Or stop it with Ctrl-C, and try the tools in a web console, or start a project of your own:

  node dist/cli/main.js dev examples/notes
  node dist/cli/main.js init ../my-tools

README.md has a command each for ActionMCP, portable schemas, git-doc-mcp, Gramps and MendCode.`);
