"""Where the frequencies, warps and amplitudes of the Fourier features come from."""
