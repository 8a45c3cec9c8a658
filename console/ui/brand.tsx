export function Brand() {
  return (
    <span class="brand">
      <img src="/console/icon.svg" alt="" width={26} height={26} />
      <span>Phone Fabric</span>
    </span>
  );
}
