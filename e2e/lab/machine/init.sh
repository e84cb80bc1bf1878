#!/busybox sh
# The guest's first process. It builds a root from the outer machine's files,
# moves there and runs /job. A failure panics the kernel, which ends QEMU.
set -e
. /settings
/busybox mkdir -p /bin /lower /memory /root
/busybox --install -s /bin
for module in /module-*; do
	insmod "$module"
done

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 files /lower
mount -t tmpfs memory /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/lower,upperdir=/memory/upper,workdir=/memory/work root /root
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t devtmpfs dev /root/dev
mount -t tmpfs run /root/run
ln -s /proc/self/fd /root/dev/fd
ln -s /proc/self/fd/0 /root/dev/stdin
mkdir -p /root/lib/modules
mount -o bind "/lower$modules" /root/lib/modules
# So that tests have a scheduler that cannot be loaded.
mkdir /root/run/modprobe.d
echo 'install ip_vs_twos /bin/false' >/root/run/modprobe.d/lab.conf

ip link set lo up
ip link set eth0 up
ip address add "$address/24" dev eth0

# The ports appear a moment after their driver has loaded.
for _ in $(seq 100); do
	[ -e /root/dev/vport*p4 ] && break
	sleep 0.1
done
ulimit -n 65536 # a test holds more connections than the kernel allows by default
cp /busybox /job /root/run/
exec switch_root /root /run/busybox sh -c '
	exec 3>$(echo /dev/vport*p3)
	echo up >&3
	/run/busybox sh /run/job </dev/null >$(echo /dev/vport*p1) 2>$(echo /dev/vport*p2) 3>&-
	echo $? >&3
	exec 3>&-
	/run/busybox poweroff -f'
