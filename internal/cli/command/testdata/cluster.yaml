# A healthy cluster. Each scene is a merge patch of it.
Namespace default: {}
Namespace shop: {}

Node node1: {status: {addresses: [{type: InternalIP, address: 10.0.1.11}], conditions: &ready [{type: Ready, status: "True"}]}}
Node node2: {status: {addresses: [{type: InternalIP, address: 10.0.1.12}], conditions: *ready}}
Node node3: {status: {addresses: [{type: InternalIP, address: 10.0.1.13}], conditions: *ready}}

NodeReport node1: &serving
  metadata: {managedFields: [{manager: fairlead-agent, time: "2020-01-01T11:59:58Z"}]}
  report:
    validSeconds: 30
    version: v1.0.0
    sessions: &up
    - {peer: tor, generation: 1, router: 10.0.1.1, asn: 65000, established: "2020-01-01T08:00:00Z", offered: [IPv4]}
    vips: [{code: local-endpoints, routers: [10.0.1.1], addresses: [203.0.113.1]}]
    healthPorts: {ipv4: [30100]}
NodeReport node2: *serving
NodeReport node3:
  metadata: {managedFields: [{manager: fairlead-agent, time: "2020-01-01T11:59:58Z"}]}
  report:
    validSeconds: 30
    version: v1.0.0
    sessions: *up
    vips: [{code: no-local-endpoints, addresses: [203.0.113.1]}]

BGPPeer tor: {metadata: {generation: 1}, spec: {address: 10.0.1.1, asn: 65000}}
AddressPool public: {status: {ipv4: {used: 1, free: "253"}}}
Lease lb-system/fairlead-allocator:
  metadata: {managedFields: [{manager: fairlead, time: "2020-01-01T11:59:58Z"}]}
  spec: {holderIdentity: fairlead-allocator-x_1234, leaseDurationSeconds: 15, renewTime: "2001-01-01T00:00:00.000000Z"}

Service default/web:
  spec:
    type: LoadBalancer
    selector: {app: web}
    clusterIP: 10.96.0.10
    externalTrafficPolicy: Local
    healthCheckNodePort: 30100
    ports: [{name: http, port: 80, nodePort: 30080}]
  status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}}
EndpointSlice default/web-1:
  metadata: {labels: {kubernetes.io/service-name: web}}
  addressType: IPv4
  ports: [{name: http, port: 8080}]
  endpoints: [{addresses: [10.244.1.2], nodeName: node1}, {addresses: [10.244.2.2], nodeName: node2}]

Service shop/db: {spec: {selector: {app: db}, clusterIP: 10.96.0.20, ports: [{port: 5432}]}}
EndpointSlice shop/db-1:
  metadata: {labels: {kubernetes.io/service-name: db}}
  addressType: IPv4
  ports: [{port: 5432}]
  endpoints: [{addresses: [10.244.3.2], nodeName: node3}]
