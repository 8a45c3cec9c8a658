import './lib/no-eval.js';
import { render } from 'preact';
import { App } from './app.js';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/dialog.css';
import './styles/figures.css';
import './styles/lists.css';
import './styles/tokens.css';
import './styles/session.css';
import './styles/drawing.css';
import './styles/owner.css';

render(<App />, document.body);
