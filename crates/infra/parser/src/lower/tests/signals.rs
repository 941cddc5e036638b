//! Events, components and contexts in the map.

use testcraft_map::model::{EventSite, Named};

use super::{map, same, shape, unknowns};

#[test]
fn events_with_what_is_sent_and_what_is_read() {
    let map = map(r#"
        --- bus.ts
        import { EventEmitter } from 'node:events';
        export const bus = new EventEmitter();
        export enum Events { Paid = 'order.paid' }
        --- orders.ts
        import { bus, Events } from './bus';
        bus.emit(Events.Paid, { id, total: 1 });
        bus.on('order.paid', ({ id, note = '' }) => id);
        bus.once('order.lost', (order) => order.reason);
        bus.emit(name);
        process.stdin.on('data', read);
        window.dispatchEvent(new CustomEvent('saved', { detail: { id } }));
        window.addEventListener('saved', (event) => event.detail.id);
        --- signals.py
        from django.dispatch import Signal, receiver
        shipped = Signal()
        @receiver(shipped)
        def note(sender, order, **rest): ...
        shipped.send(None, order=1)
        socket.send(data)"#);
    let sites = |sites: &[EventSite]| {
        sites.iter().map(|site| format!("{} {} ", site.at, shape(&site.payload))).collect::<String>()
    };
    let expected = [
        "order.lost: -> orders.ts:4 {reason,..}",
        "order.paid: orders.ts:2 {id,total:integer} -> orders.ts:3 {id,note?,..}",
        "saved: orders.ts:7 {id} -> orders.ts:8 {id,..}",
        "shipped: signals.py:5 {order:integer} -> signals.py:3 {order,..}",
    ];
    same(
        map.events
            .iter()
            .map(|channel| format!("{}: {} -> {}", channel.name, sites(&channel.emitters), sites(&channel.listeners))),
        &expected,
    );
    same(unknowns(&map), &["orders.ts:5 the event's name is computed"]);
}

#[test]
fn components_and_contexts_across_files() {
    let map = map("
        --- App.jsx
        import { lazy } from 'react';
        import Tile, { Badge } from './parts';
        import { Theme, useTheme } from './theme';
        const Late = lazy(() => import('./parts/Card'));
        const ROWS = [1].map((row) => <li />);
        export default function App() {
          const theme = useTheme();
          return <Theme.Provider value={1}><Tile title='a' /><Badge /><Late /></Theme.Provider>;
        }
        --- parts/index.ts
        export { default } from './Card';
        export * from './Card';
        --- parts/Card.tsx
        import React, { memo } from 'react';
        import { Theme } from '../theme';
        interface Props { title: string; size?: number }
        const Card: React.FC<Props> = ({ title }) => <Theme.Consumer>{() => title}</Theme.Consumer>;
        export default memo(Card);
        export class Badge extends React.Component<{ count: number }> { render() { return <b />; } }
        --- theme.ts
        import * as React from 'react';
        export const Theme = React.createContext<number>(0);
        export const useTheme = () => React.useContext(Theme);");
    let components = map.components.iter().map(|component| {
        format!("{} {} {} {}", component.name, component.at, shape(&component.props), component.uses.len())
    });
    same(
        components,
        &[
            "App App.jsx:6 0",
            "Card parts/Card.tsx:4 {title:string,size?:number} 2",
            "Badge parts/Card.tsx:6 {count:number} 1",
        ],
    );
    let names = |sites: &[Named]| sites.iter().map(|site| format!("{} {} ", site.name, site.at)).collect::<String>();
    let contexts = map
        .contexts
        .iter()
        .map(|context| format!("{}: {} -> {}", context.name, names(&context.providers), names(&context.consumers)));
    same(contexts, &["Theme: App App.jsx:8 -> App App.jsx:7 Card parts/Card.tsx:4 useTheme theme.ts:3"]);
}
