import { render } from "preact";
import { App } from "./app.tsx";
import { connect } from "./state.ts";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/parts.css";

connect();
render(<App />, document.body);
