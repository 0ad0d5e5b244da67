# Folders under DATA, and the rows of the paper's tables. `mae` is the figure that the paper prints.
# It gives IF-CKT on UCF-QNRF as 194.5 in Table 1 and as 200.4 in Table 2.
source: gcc
targets:
  shanghaitech-b: {folder: shanghaitech/part_B_final}
  worldexpo: {folder: worldexpo}
  ucf-qnrf: {folder: ucf-qnrf}
  mall: {folder: mall, options: {mask: "no"}}
rows:
  - {table: 1, target: shanghaitech-b, name: NoAdpt, mae: 22.4, settings: {method.variant: no-adapt, method.graphs: false}}
  - {table: 1, target: shanghaitech-b, name: IF-CKT, mae: 12.3, settings: {method.variant: ifckt}}
  - {table: 1, target: shanghaitech-b, name: IF-CKT+, mae: 10.9}
  - {table: 1, target: worldexpo, name: NoAdpt, mae: 30.5, settings: {method.variant: no-adapt, method.graphs: false}}
  - {table: 1, target: worldexpo, name: IF-CKT, mae: 18.9, settings: {method.variant: ifckt}}
  - {table: 1, target: worldexpo, name: IF-CKT+, mae: 16.4}
  - {table: 1, target: ucf-qnrf, name: NoAdpt, mae: 275.4, settings: {method.variant: no-adapt, method.graphs: false}}
  - {table: 1, target: ucf-qnrf, name: IF-CKT, mae: 194.5, settings: {method.variant: ifckt}}
  - {table: 1, target: ucf-qnrf, name: IF-CKT+, mae: 190.6}
  - {table: 1, target: mall, name: NoAdpt, mae: 4.27, settings: {method.variant: no-adapt, method.graphs: false}}
  - {table: 1, target: mall, name: IF-CKT, mae: 2.45, settings: {method.variant: ifckt}}
  - {table: 1, target: mall, name: IF-CKT+, mae: 2.14}
  - {table: 2, target: ucf-qnrf, name: no adaptation, mae: 275.4, settings: {method.variant: no-adapt, method.graphs: false}}
  - {table: 2, target: ucf-qnrf, name: decoupling, mae: 225.3, settings: {method.variant: ifckt, method.graphs: false}}
  - {table: 2, target: ucf-qnrf, name: graphs, mae: 209.7, settings: {method.variant: ifckt, method.bridge: false}}
  - {table: 2, target: ucf-qnrf, name: bridge, mae: 200.4, settings: {method.variant: ifckt}}
  - {table: 2, target: ucf-qnrf, name: all pseudo-labels, mae: 194.5, settings: {method.ranking: false}}
  - {table: 2, target: ucf-qnrf, name: ranking, mae: 190.6}
  - {table: 3, target: ucf-qnrf, name: lambda 0, mae: 198.7, settings: {method.lambda: 0}}
  - {table: 3, target: ucf-qnrf, name: lambda 0.5, mae: 194.9, settings: {method.lambda: 0.5}}
  - {table: 3, target: ucf-qnrf, name: lambda 0.6, mae: 193.4, settings: {method.lambda: 0.6}}
  - {table: 3, target: ucf-qnrf, name: lambda 0.7, mae: 191.8, settings: {method.lambda: 0.7}}
  - {table: 3, target: ucf-qnrf, name: lambda 0.74, mae: 190.6, settings: {method.lambda: 0.74}}
  - {table: 3, target: ucf-qnrf, name: lambda 0.8, mae: 192.4, settings: {method.lambda: 0.8}}
  - {table: 4, target: shanghaitech-b, name: N 2 K 3, mae: 12.3, settings: {method.N: 2, method.K: 3}}
  - {table: 4, target: shanghaitech-b, name: N 3 K 3, mae: 10.9, settings: {method.N: 3, method.K: 3}}
  - {table: 4, target: shanghaitech-b, name: N 5 K 3, mae: 10.9, settings: {method.N: 5, method.K: 3}}
  - {table: 4, target: shanghaitech-b, name: N 3 K 1, mae: 13.1, settings: {method.N: 3, method.K: 1}}
  - {table: 4, target: shanghaitech-b, name: N 3 K 5, mae: 10.9, settings: {method.N: 3, method.K: 5}}
