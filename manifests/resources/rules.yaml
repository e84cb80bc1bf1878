# What the API server refuses beyond the markers in internal/api. "make manifests" adds these to the CRDs.
#
# They are later than their fields, so a cluster may hold objects that break them. Each becomes a CEL rule that passes
# a value which has not changed. The API server's own ratcheting would not do: in Kubernetes 1.31 it does not
# cover a write to the status, so the objects that most need a condition could not get one.
#
# A rule may refuse only what internal/kube/parse refuses too, and leaves to the parser what it cannot judge.
# e2e/resources compares the two.
#
#   fields   a regular expression for the fields' paths, such as BGPPeer.spec.nodeSelector.matchExpressions[].key
#   wrong    CEL, of Kubernetes 1.30: of "self" or, in a list or a map, of each "item"
#   name     CEL for what the message calls a list's wrong item, if not the item itself
#   remedy   the message

- fields: ^BGPPeer\.spec\.address$
  wrong: >-
    [self.trim().split('%')[0]].exists(host, isIP(host) && host != '255.255.255.255' &&
    !ip(host).isGlobalUnicast() && !ip(host).isLinkLocalUnicast() && !ip(host).isLoopback())
  remedy: give the router's own address, and not a multicast or unspecified one

- fields: ^BGPPeer\.spec\.address$
  wrong: >-
    [self.trim().split('%')[0]].exists(host, isIP(host) &&
    (ip(host).family() == 6 && ip(host).isLinkLocalUnicast() ? !self.trim().matches('(?s)%.') : self.contains('%')))
  remedy: give a link-local IPv6 address, and no other, with its link, as in fe80::1%eth0

- fields: ^BGPPeer\.spec\.(interface|vrf)$
  wrong: self.trim() == '' || self.trim().matches('[/:[:space:]]')
  remedy: &link give one link's name, as "ip link" shows it

- fields: ^Advertisement\.spec\.layer2\.interfaces$
  wrong: item.trim() == '' || item.trim().matches('[/:[:space:]]')
  remedy: *link

- fields: \.communities$
  wrong: >-
    [item.findAll('[0-9]+')].exists(parts,
    parts.exists(part, double(part) > (parts.size() == 2 ? 65535.0 : 4294967295.0)))
  remedy: give two numbers up to 65535, or three up to 4294967295

# The parser also reads leading zeros, IPv4 inside IPv6, tabs and long dashes. CEL does not, so those pass.
- fields: &addresses ^AddressPool\.spec\.addresses$
  wrong: >-
    !item.matches('(?i)(^|[^0-9a-f])0[0-9a-f]|ffff:|[^ -~]') &&
    ![item.replace(' ', '')].all(text, isCIDR(text) ? cidr(text).masked().ip().isGlobalUnicast() :
    [text.find('^[^-]*'), text.find('[^-]*$')].all(end, isIP(end) && ip(end).isGlobalUnicast()) &&
    !text.matches('-.*-'))
  remedy: >-
    give one range of routable unicast addresses, as a CIDR such as 203.0.113.0/24, or as first-last with both in full

- fields: *addresses
  wrong: >-
    [item.replace(' ', '').split('-', 2)].exists(ends,
    ends.size() == 2 && isIP(ends[0]) && isIP(ends[1]) && ip(ends[0]).family() != ip(ends[1]).family())
  remedy: give one range for IPv4 and another for IPv6

- fields: *addresses
  wrong: >-
    item.matches('^ *([0-9]{1,3}[.]){3}[0-9]{1,3} *- *([0-9]{1,3}[.]){3}[0-9]{1,3} *$') &&
    [item.findAll('[0-9]+')].exists(n,
    ((int(n[0]) * 256 + int(n[1])) * 256 + int(n[2])) * 256 + int(n[3]) >
    ((int(n[4]) * 256 + int(n[5])) * 256 + int(n[6])) * 256 + int(n[7]))
  remedy: &order put the lower address of a range first

# CEL cannot order IPv6 addresses, but it can order two that differ in their last group alone.
- fields: *addresses
  wrong: >-
    item.matches('(?i)^( *[0-9a-f:]+:[1-9a-f][0-9a-f]* *(-|$)){2}$') &&
    [item.replace(' ', '').lowerAscii()].exists(text, [text.find('^[^-]*')].exists(first,
    [text.find('[^-]*$')].exists(last, first.find('^.*:') == last.find('^.*:') &&
    (first.size() > last.size() || first.size() == last.size() && first > last))))
  remedy: *order

# These two leave out the selectors under "or": 64 of them would cost too much.
- fields: Selector\.matchExpressions$
  wrong: (item.operator in ['In', 'NotIn']) != (has(item.values) && item.values.size() > 0)
  name: item.key
  remedy: give values with In and NotIn, and none with Exists and DoesNotExist

- fields: Selector\.matchLabels$
  wrong: "!item.matches('^([a-z0-9.-]+/)?[^\\\\W_]([-.\\\\w]{0,61}[^\\\\W_])?$')"
  remedy: give each label's key as in rack or example.com/rack
