// Calls through the .NET client, each in a transaction of its own, as Reliable Collections have it.

using System.Diagnostics;
using System.Globalization;
using System.Text.Json;
using Trestle;

const int Keys = 100;
var value = new string('x', 300);

await using var stateManager = new ReliableStateManager();
var dictionary = await stateManager.GetOrAddAsync<IReliableDictionary<int, string>>("dotnet");

for (var key = 0; key < Keys; key++)
{
    await UpsertAsync(key);
    await ReadAsync(key);
}
Console.WriteLine("started");

Func<int, Task> call = args[0] == "read" ? ReadAsync : UpsertAsync;
var seconds = double.Parse(args[1], CultureInfo.InvariantCulture);
var millis = new List<double>();
for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
{
    var sent = clock.Elapsed;
    await call(millis.Count % Keys);
    millis.Add((clock.Elapsed - sent).TotalMilliseconds);
}
Console.WriteLine(JsonSerializer.Serialize(millis));

Task UpsertAsync(int key) => stateManager.RunTransactionAsync(tx => dictionary.SetAsync(tx, key, value));

Task ReadAsync(int key) => stateManager.RunTransactionAsync(async tx =>
{
    if ((await dictionary.TryGetValueAsync(tx, key)).Value != value)
    {
        throw new InvalidDataException($"{key} lacks what was written to it");
    }
});
