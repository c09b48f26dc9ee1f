import { render } from "preact";
import { App } from "./app.tsx";
import { connect } from "./connection.ts";
import { guardActions } from "./parts/action.tsx";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/parts.css";
import "./styles/output.css";
import "./styles/form.css";

connect();
guardActions();
render(<App />, document.body);
