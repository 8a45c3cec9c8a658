import { render } from 'preact';
import './styles/base.css';

render(<h1>Phone Fabric</h1>, document.body);
