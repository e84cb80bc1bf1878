package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const nftTimeout = 20 * time.Second

func checkNFT(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, nftTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, "nft", "--version").Output()
	return checkNFTVersion(string(output), err)
}

func checkNFTVersion(output string, err error) Finding {
	const remedy = "install nftables 1.0.6 or later; the image has its own"
	version := make([]int, 3)
	if err == nil {
		_, err = fmt.Sscanf(output, "nftables v%d.%d.%d", &version[0], &version[1], &version[2])
	}
	switch {
	case err != nil:
		return failure("nft", "nft does not run: "+err.Error(), remedy)
	case slices.Compare(version, []int{1, 0, 6}) < 0:
		return failure("nft", strings.TrimSpace(output)+" is too old", remedy)
	}
	return passed("nft", strings.TrimSpace(output))
}
